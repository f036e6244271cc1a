"""A git repository whose files decide how slow its virtual app is, moved as GitHub moves one.

Each file under `app/` holds the percentage by which it slows the cold start, as `20`, or as
`20 with Other.kt` if it takes both. Other files change nothing.
"""

import json
import math
import zlib
from dataclasses import dataclass

from devices.virtual.app.build import AppOptions, write_app
from tests.checkout import Checkout


@dataclass(frozen=True)
class Run:
    """One run of the workflow."""

    commit: str
    """The one that is to get the status."""
    checked_out: str
    ref: str
    event: dict


class HostedRepository(Checkout):
    def __init__(self, folder, suite):
        super().__init__(folder / "repository")
        self.scratch, self.pulls, self.slowness = folder, {}, {}
        self.first = self.push({"pacegate.toml": suite, "app/Main.kt": 0})

    def sha(self, name):
        return self.git("rev-parse", name)

    def write(self, files, subject):
        for name, content in files.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_text(f"{content}\n")
        self.git("add", ".")
        return self.commit(subject)

    def push(self, files, subject="Change"):
        """Commits straight to main."""
        if self.git("branch", "--list", "main"):
            self.git("switch", "-q", "main")
        before = self.git("for-each-ref", "--format=%(objectname)", "refs/heads/main")
        self.write(files, subject)
        return self._pushed(before or "0" * 40)

    def propose(self, number, files, target="main"):
        """Opens a pull request or, if it is open, force-pushes another commit to it."""
        self.git("switch", "-q", "-C", f"topic-{number}", target)
        self.write(files, f"Change {number}")
        return self.pull_request(number, target)

    def add_to(self, number, files):
        self.git("switch", "-q", f"topic-{number}")
        self.write(files, f"More of {number}")
        return self.pull_request(number)

    def propose_revert(self, number, commit):
        self.git("switch", "-q", "-C", f"topic-{number}", "main")
        self.git("revert", "--no-edit", commit)
        return self.pull_request(number)

    def pull_request(self, number, target="main"):
        head, base = self.sha(f"topic-{number}"), self.sha(target)
        self.pulls[number] = head
        self.git("switch", "-q", "--detach", base)
        self.git("merge", "-q", "--no-ff", "--no-edit", head)
        tips = {
            "head": {"sha": head, "ref": f"topic-{number}"},
            "base": {"sha": base, "ref": target},
        }
        event = {"pull_request": {"number": number, **tips}}
        return Run(head, self.sha("HEAD"), f"refs/pull/{number}/merge", event)

    def enqueue(self, number, behind=None):
        base = behind.commit if behind else self.sha("main")
        self.git("switch", "-q", "--detach", base)
        head = self._squash(number)
        ref = f"refs/heads/gh-readonly-queue/main/pr-{number}-{base}"
        group = {"head_sha": head, "head_ref": ref, "base_sha": base, "base_ref": "refs/heads/main"}
        return Run(head, head, ref, {"action": "checks_requested", "merge_group": group})

    def land(self, entry):
        """Merges the queue up to this entry, in one push."""
        before = self.sha("main")
        self.git("switch", "-q", "-C", "main", entry.commit)
        return self._pushed(before)

    def merge(self, *numbers, method="squash"):
        before = self.sha("main")
        self.git("switch", "-q", "main")
        for number in numbers:
            if method == "squash":
                self._squash(number)
            elif method == "rebase":
                self.git("cherry-pick", f"main..topic-{number}")
            else:
                self.git("merge", "-q", "--no-ff", "--no-edit", f"topic-{number}")
        return self._pushed(before)

    def start(self, run):
        """Checks the run out and builds it. Returns the APK, and the runner's variables."""
        variables = self.check_out(run)
        sources = {it.name: it.read_text().split() for it in sorted(self.folder.glob("app/*"))}
        costs = (float(pct) for pct, *rest in sources.values() if set(rest[1:]) <= set(sources))
        slow_pct = 100 * math.prod(1 + pct / 100 for pct in costs) - 100
        code = zlib.crc32(repr(sources).encode()) % 10**6 + 1
        build = self.scratch / f"build-{code}"
        if not build.exists():
            write_app(build, AppOptions(version_code=code, slow={"cold_start": slow_pct}))
        self.slowness[code] = slow_pct
        return build / "app.apk", variables

    def check_out(self, run):
        """Returns the runner's variables."""
        self.git("switch", "-q", "--detach", run.checked_out)
        (event := self.scratch / "event.json").write_text(json.dumps(run.event))
        variables = {"GITHUB_SHA": run.checked_out, "GITHUB_REF": run.ref}
        return {"GITHUB_ACTIONS": "true", "GITHUB_EVENT_PATH": str(event), **variables}

    def _squash(self, number):
        self.git("merge", "-q", "--squash", "--ff", f"topic-{number}")
        return self.commit(f"Change (#{number})")

    def _pushed(self, before):
        head = self.sha("main")
        event = {"before": before, "repository": {"default_branch": "main"}}
        return Run(head, head, "refs/heads/main", event)
