import pytest

from devices.agent.journeys.project_secrets import read_project_secrets
from devices.protocol.faults import HostFault


def test_a_project_gets_only_the_secrets_under_its_exact_name(tmp_path, monkeypatch):
    monkeypatch.setenv("MAESTRO_SHARED", "a")
    assert read_project_secrets(tmp_path, "chat-app") == {}
    text = "[chat-app]\r\nPASSWORD = 'b'\r\n[shop]\r\nMAESTRO_PIN = 'c'\r\n"
    (tmp_path / "secrets.toml").write_text(text, encoding="utf-8-sig")
    assert read_project_secrets(tmp_path, "chat-app") == {"PASSWORD": "b", "MAESTRO_PASSWORD": "b"}
    assert read_project_secrets(tmp_path, "shop") == {"PIN": "c", "MAESTRO_PIN": "c"}
    assert not any(read_project_secrets(tmp_path, it) for it in ("chat_app", "Shop", ""))


@pytest.mark.parametrize("text", ["[chat]\nA = hunter2", "chat = 'hunter2'", "[chat]\nA = [2]"])
def test_a_broken_file_is_the_host_s_fault_and_is_not_quoted(tmp_path, text):
    (tmp_path / "secrets.toml").write_text(text)
    with pytest.raises(HostFault, match=r"Write `\[PROJECT\]`") as fault:
        read_project_secrets(tmp_path, "chat")
    assert "hunter2" not in str(fault.value)
