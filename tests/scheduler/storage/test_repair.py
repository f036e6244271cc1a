import pytest

from scheduler.storage.files import stored_path


@pytest.mark.parametrize("damage", [lambda it: it[:100], lambda it: it[::-1], None])
def test_a_damaged_or_lost_build_is_asked_for_again_and_an_upload_repairs_it(ci, agent, damage):
    ci.submit()
    lease = agent.take()
    path = stored_path(sha256 := lease.work.after.build)
    whole = path.read_bytes()
    path.write_bytes(damage(whole)) if damage else path.unlink()
    download = f"agent/attempts/{lease.attempt}/files/{sha256}/"
    for reply in (ci.get(f"builds/{sha256}/"), agent.get(download)):
        assert reply.status_code == 404
        assert ("is damaged" if damage else "has lost") in reply.json()["detail"]
    ci.submit()
    assert ci.get(f"builds/{sha256}/").status_code == 200
    assert agent.get(download).content == whole
