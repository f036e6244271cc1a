import threading
import time
from concurrent.futures import ThreadPoolExecutor

from scheduler.field.group_commit import GroupCommit


def test_those_who_wait_share_a_commit_and_its_fate_but_only_with_their_own_key():
    groups, may_end = [], threading.Event()

    def commit(key, items):
        groups.append((key, sorted(items)))
        assert may_end.wait(60)
        if key == "bad":
            raise OSError("disk")
        return [10 * it for it in items]

    together = GroupCommit(commit)
    keys = ["good"] * 3 + ["bad"] * 2
    with ThreadPoolExecutor(len(keys)) as pool:
        calls = [pool.submit(together.submit, "good", 0)]
        while not groups:
            time.sleep(0.001)
        calls += [pool.submit(together.submit, keys[it], it) for it in range(1, 5)]
        while sum(map(len, list(together._waiting.values()))) < 4:
            time.sleep(0.001)
        assert not any(call.done() for call in calls)
        may_end.set()
    assert [call.result() for call in calls[:3]] == [0, 10, 20]
    assert [str(call.exception()) for call in calls[3:]] == ["disk"] * 2
    assert sorted(groups) == [("bad", [3, 4]), ("good", [0]), ("good", [1, 2])]
