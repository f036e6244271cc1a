"""A pipeline's side of the HTTP API: submits jobs and bisections, and waits for their answers.

`PACEGATE_URL`: The server's address, for `submit`, `bisect` and `agent`.

`PACEGATE_TOKEN`: A project's token for `submit` and `bisect`, or a host's token for `agent`.
"""

import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import IO, TypeVar, cast

import httpx
from pydantic import ValidationError

from analysis.errors import BadInput
from analysis.explaining.explanation import Explanation
from analysis.fingerprints import sha256_of
from analysis.redaction import shown_url
from analysis.stats.comparison import Comparison
from analysis.stats.policy import Rule
from analysis.stats.samples import Measurements
from analysis.values import Value
from devices.protocol.connection import connect, reason_of
from devices.protocol.messages import Allow
from lab.client.replies import BisectionStatus, BuildList, JobStatus, StoredBuild
from lab.client.retries import Patience, Retrier, until_answered

V = TypeVar("V", bound=Value)

_USUAL_PATIENCE = Patience()
_SHORT_HASH = 12
_CAPTIONS = ("author", "title")
_NO_CAPTIONS = tuple(f"Unknown field `{name}`" for name in _CAPTIONS)
"""How an older server refuses what `submit` found unasked."""


@dataclass(frozen=True)
class JobRequest:
    """The fields of `POST jobs/`."""

    project: str
    builds: Mapping[str, Path]
    """By field: `before`, `after`, `tests`, `before_tests` or `after_tests`."""
    hashes: Mapping[Path, str] = field(default_factory=dict)
    """Of the builds whose SHA-256 is known already."""
    suite: Path | None = None
    mocks: Path | None = None
    before_mapping: Path | None = None
    after_mapping: Path | None = None
    flag: str | None = None
    rule: Rule | None = None
    allow: Sequence[Allow] = ()
    commit: str | None = None
    base: str | None = None
    branch: str | None = None
    pr: int | None = None
    author: str | None = None
    title: str | None = None
    serial: str | None = None
    pool: str | None = None
    labels: Sequence[str] = ()
    root: bool = False
    priority: str | None = None
    queue_timeout_s: int | None = None
    run_timeout_s: int | None = None
    ancestry: Sequence[str] = ()
    aa: bool = False

    def files(self) -> dict[str, Path]:
        names = ("suite", "mocks", "before_mapping", "after_mapping")
        return {name: path for name in names if (path := getattr(self, name))} | dict(self.builds)

    def text_fields(self) -> list[tuple[str, str]]:
        names = ("project", "flag", "rule", "commit", "base", "branch", "pr", "serial", "pool")
        queueing = ("priority", "queue_timeout_s", "run_timeout_s")
        given = [(name, getattr(self, name)) for name in (*names, *_CAPTIONS, *queueing)]
        given += [("label", label) for label in self.labels]
        given += [("allow", check) for check in self.allow]
        given += [
            ("ancestry", " ".join(self.ancestry) or None),
            ("root", "true" if self.root else None),
            ("aa", "true" if self.aa else None),
        ]
        return [(name, str(value)) for name, value in given if value is not None]


class Client:
    """Close it when done, as with `contextlib.closing`."""

    def __init__(
        self,
        url: str,
        token: str,
        on_outage: Callable[[str], None] = lambda _: None,
        patience: Patience = _USUAL_PATIENCE,
    ) -> None:
        self._http = connect(url, token)
        self._persist = Retrier(shown_url(url.strip()), patience, on_outage).persist

    def close(self) -> None:
        self._http.close()

    def submit(self, request: JobRequest) -> JobStatus:
        return self._read(JobStatus, self._upload("jobs/", request))

    def store(self, request: JobRequest) -> StoredBuild:
        """Keeps after's build for its commit, and compares nothing."""
        builds = {name.removeprefix("after_"): path for name, path in request.builds.items()}
        alone = replace(request, builds=builds, mocks=None, rule=None)
        return self._read(StoredBuild, self._upload("builds/", alone))

    def has_build_of(self, commit: str) -> bool:
        route = str(httpx.URL("builds/", params={"commit": commit}))
        return bool(self._read(BuildList, self._get(route)).results)

    def wait(self, job_id: int, show: Callable[[str, int], None]) -> Comparison:
        """Calls `show(step, done_pct)` until the job ends."""

        def look() -> Comparison | None:
            if (job := self.job(job_id)).comparison is None:
                progress = job.describe()
                show(progress.step, progress.done_pct)
            return job.comparison

        return cast(Comparison, until_answered(look))

    def job(self, job_id: int) -> JobStatus:
        return self._read(JobStatus, self._get(f"jobs/{job_id}/"))

    def samples(self, job_id: int) -> Measurements:
        return self._read(Measurements, self._get(f"jobs/{job_id}/samples/"))

    def explanation(self, job_id: int) -> Explanation:
        return self._read(Explanation, self._get(f"jobs/{job_id}/explanation/"))

    def download_evidence(self, job_id: int, target: IO[bytes]) -> None:
        def download() -> httpx.Response:
            target.seek(0)
            target.truncate()
            with self._http.stream("GET", f"jobs/{job_id}/evidence/") as response:
                if response.is_success:
                    target.writelines(response.iter_bytes())
                else:
                    response.read()
            return response

        if not (response := self._persist(download)).is_success:
            raise BadInput(reason_of(response))

    def bisect(self, job_id: int, scenario: str) -> BisectionStatus:
        form = {"job": (None, str(job_id)), "scenario": (None, scenario)}
        reply = self._persist(lambda: self._http.post("bisections/", files=form))
        return self._read(BisectionStatus, reply)

    def wait_for_bisection(self, pk: int, show: Callable[[str, int], None]) -> BisectionStatus:
        def look() -> BisectionStatus | None:
            bisection = self._read(BisectionStatus, self._get(f"bisections/{pk}/"))
            if bisection.state != "running":
                return bisection
            # Nobody knows how many steps are left, but each one halves the range.
            show(bisection.describe(), 100 - 200 // 2 ** max(len(bisection.steps), 1))
            return None

        return cast(BisectionStatus, until_answered(look))

    def _upload(self, route: str, request: JobRequest) -> httpx.Response:
        """Sends the builds that the server lacks. Each try has the same idempotency key."""
        key = str(uuid.uuid4())
        hashes = {it: request.hashes.get(it) or sha256_of(it) for it in {*request.builds.values()}}
        stored = {path: sha256 for path, sha256 in hashes.items() if self._has_build(sha256)}
        while True:
            response = self._persist(partial(self._post_form, route, request, stored, key))
            reason = reason_of(response) if response.is_client_error else ""
            kept = {path: it for path, it in stored.items() if it[:_SHORT_HASH] not in reason}
            if kept != stored:
                stored = kept  # The refusal names a build that retention has removed.
            elif (request.author or request.title) and reason.startswith(_NO_CAPTIONS):
                request = replace(request, author=None, title=None)
            else:
                return response

    def _post_form(
        self, route: str, request: JobRequest, stored: Mapping[Path, str], key: str
    ) -> httpx.Response:
        """httpx reads an open file piece by piece, so no build is ever in memory."""
        parts: list[tuple[str, tuple[str | None, IO[bytes] | str]]] = [
            (name, (None, text)) for name, text in request.text_fields()
        ]
        with ExitStack() as opened:
            for name, path in request.files().items():
                if name in request.builds and path in stored:
                    parts.append((name, (None, stored[path])))
                else:
                    parts.append((name, (path.name, opened.enter_context(path.open("rb")))))
            return self._http.post(route, files=parts, headers={"Idempotency-Key": key})

    def _has_build(self, sha256: str) -> bool:
        response = self._get(f"builds/{sha256}/")
        if response.status_code in (httpx.codes.NOT_FOUND, httpx.codes.GONE):
            return False
        self._read(Value, response)
        return True

    def _get(self, route: str) -> httpx.Response:
        return self._persist(lambda: self._http.get(route))

    def _read(self, shape: type[V], response: httpx.Response) -> V:
        if response.is_success:
            with suppress(ValidationError):
                return shape.model_validate_json(response.content)
        raise BadInput(reason_of(response))
