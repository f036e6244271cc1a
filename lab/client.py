"""A pipeline's side of the HTTP API: submits jobs and bisections, and waits for their answers."""

import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, TypeVar

import httpx
from pydantic import ValidationError

from analysis.errors import BadInput
from analysis.explaining.explanation import Explanation
from analysis.fingerprints import sha256_of
from analysis.stats.comparison import Comparison
from analysis.stats.policy import Rule
from analysis.stats.samples import Measurements
from analysis.values import Value
from devices.connection import connect, is_worth_retrying, reason_of
from devices.messages import Allow
from lab.replies import BisectionStatus, BuildList, JobStatus, StoredBuild

V = TypeVar("V", bound=Value)

SUBMIT_PATIENCE_S = 5.0
WAIT_PATIENCE_S = 600.0
"""How long a server may be away: briefly before it has the job, and for a restart afterwards."""

_FIRST_PAUSE_S = 0.2
_LONGEST_PAUSE_S = 3.0


class ServerUnreachable(Exception):
    """The server gave no usable answer in time. The message names the cause and the fix."""


@dataclass(frozen=True)
class JobRequest:
    """The fields of `POST jobs/`."""

    project: str
    builds: Mapping[str, Path]
    """By field: `before`, `after`, `tests`, `before_tests` or `after_tests`."""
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
    serial: str | None = None
    pool: str | None = None
    ancestry: Sequence[str] = ()
    aa: bool = False

    def text_fields(self) -> list[tuple[str, str]]:
        names = ("project", "flag", "rule", "commit", "base", "branch", "pr", "serial", "pool")
        given = [(name, getattr(self, name)) for name in names]
        given += [("allow", check) for check in self.allow]
        given += [
            ("ancestry", " ".join(self.ancestry) or None),
            ("aa", "true" if self.aa else None),
        ]
        return [(name, str(value)) for name, value in given if value is not None]


def _pauses_s(growth: float) -> Iterator[float]:
    pause_s = _FIRST_PAUSE_S
    while True:
        yield pause_s
        pause_s = min(pause_s * growth, _LONGEST_PAUSE_S)


class Client:
    """Close it when done, as with `contextlib.closing`."""

    def __init__(self, url: str, token: str, on_outage: Callable[[str], None] = lambda _: None):
        self._http = connect(url, token)
        self._url = url.strip()
        self._on_outage = on_outage

    def close(self) -> None:
        self._http.close()

    def submit(self, request: JobRequest) -> JobStatus:
        return self._read(JobStatus, self._upload("jobs/", request))

    def store(self, request: JobRequest) -> StoredBuild:
        """Keeps after's build for its commit, and compares nothing."""
        builds = {field.removeprefix("after_"): path for field, path in request.builds.items()}
        alone = replace(request, builds=builds, suite=None, mocks=None, rule=None)
        return self._read(StoredBuild, self._upload("builds/", alone))

    def has_build_of(self, commit: str) -> bool:
        route = str(httpx.URL("builds/", params={"commit": commit}))
        return bool(self._read(BuildList, self._get(route, SUBMIT_PATIENCE_S)).results)

    def wait(self, job_id: int, show: Callable[[str, int], None]) -> Comparison:
        """Calls `show(step, done_pct)` until the job ends."""
        pauses_s = _pauses_s(growth=1.1)
        while (job := self.job(job_id)).comparison is None:
            progress = job.describe()
            show(progress.step, progress.done_pct)
            time.sleep(next(pauses_s))
        return job.comparison

    def job(self, job_id: int) -> JobStatus:
        return self._read(JobStatus, self._get(f"jobs/{job_id}/", WAIT_PATIENCE_S))

    def samples(self, job_id: int) -> Measurements:
        return self._read(Measurements, self._get(f"jobs/{job_id}/samples/", WAIT_PATIENCE_S))

    def explanation(self, job_id: int) -> Explanation:
        return self._read(Explanation, self._get(f"jobs/{job_id}/explanation/", WAIT_PATIENCE_S))

    def download_evidence(self, job_id: int, target: IO[bytes]) -> None:
        """One try, since the verdict does not depend on it."""
        try:
            with self._http.stream("GET", f"jobs/{job_id}/evidence/") as response:
                if not response.is_success:
                    response.read()
                    raise BadInput(reason_of(response))
                target.writelines(response.iter_bytes())
        except httpx.RequestError as error:
            raise BadInput(f"The download from {self._url} broke off.") from error

    def bisect(self, job_id: int, scenario: str) -> BisectionStatus:
        form = {"job": (None, str(job_id)), "scenario": (None, scenario)}
        reply = self._persist(lambda: self._http.post("bisections/", files=form), SUBMIT_PATIENCE_S)
        return self._read(BisectionStatus, reply)

    def wait_for_bisection(self, pk: int, show: Callable[[str, int], None]) -> BisectionStatus:
        pauses_s = _pauses_s(growth=1.1)
        while True:
            bisection = self._read(BisectionStatus, self._get(f"bisections/{pk}/", WAIT_PATIENCE_S))
            if bisection.state != "running":
                return bisection
            # Nobody knows how many steps are left, but each one halves the range.
            show(bisection.describe(), 100 - 200 // 2 ** max(len(bisection.steps), 1))
            time.sleep(next(pauses_s))

    def _upload(self, route: str, request: JobRequest) -> httpx.Response:
        """Streams the builds that the server lacks. Each retry has the same idempotency key."""
        fields = request.text_fields()
        named = {"suite": request.suite, "mocks": request.mocks}
        named |= {"before_mapping": request.before_mapping, "after_mapping": request.after_mapping}
        files = {name: path for name, path in named.items() if path}
        for name, path in request.builds.items():
            if sha256 := self._stored_as(path):
                fields.append((name, sha256))
            else:
                files[name] = path
        headers = {"Idempotency-Key": str(uuid.uuid4())}

        def post() -> httpx.Response:
            with ExitStack() as opened:
                parts: list[tuple[str, tuple[str | None, IO[bytes] | str]]] = [
                    (name, (None, text)) for name, text in fields
                ]
                for name, path in files.items():
                    parts.append((name, (path.name, opened.enter_context(path.open("rb")))))
                return self._http.post(route, files=parts, headers=headers)

        return self._persist(post, SUBMIT_PATIENCE_S)

    def _stored_as(self, build: Path) -> str | None:
        sha256 = sha256_of(build)
        response = self._get(f"builds/{sha256}/", SUBMIT_PATIENCE_S)
        if response.status_code == httpx.codes.NOT_FOUND:
            return None
        self._read(Value, response)
        return sha256

    def _get(self, route: str, patience_s: float) -> httpx.Response:
        return self._persist(lambda: self._http.get(route), patience_s)

    def _persist(self, send: Callable[[], httpx.Response], patience_s: float) -> httpx.Response:
        give_up_at = None
        pauses_s = _pauses_s(growth=2)
        while True:
            try:
                response = send()
            except httpx.RequestError as error:
                trouble = str(error).rstrip(".") or type(error).__name__
            else:
                if not is_worth_retrying(response):
                    return response
                trouble = f"HTTP {response.status_code}"
            if give_up_at is None:
                give_up_at = time.monotonic() + patience_s
                self._on_outage(f"No answer from {self._url} ({trouble}). Trying again.")
            elif time.monotonic() >= give_up_at:
                raise ServerUnreachable(
                    f"Cannot reach the server at {self._url}: {trouble}. "
                    "Check PACEGATE_URL, and that `pacegate serve` is running."
                )
            time.sleep(next(pauses_s))

    def _read(self, shape: type[V], response: httpx.Response) -> V:
        if response.is_success:
            with suppress(ValidationError):
                return shape.model_validate_json(response.content)
        raise BadInput(reason_of(response))
