"""A process: a generator that yields whenever it has to wait."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

from devices.virtual.system.streams import Stream, encode

if TYPE_CHECKING:
    from devices.virtual.system.android import Android

ROOT_UID, SYSTEM_UID, SHELL_UID, FIRST_APP_UID = 0, 1000, 2000, 10_000
SIGHUP, SIGINT, SIGKILL, SIGPIPE, SIGTERM = 1, 2, 9, 13, 15
SECOND_NS = 1_000_000_000


@dataclass(frozen=True)
class Wait:
    """Ends when `ready` holds, or when the phone's clock reaches `until_ns`."""

    ready: Callable[[], bool] = lambda: False
    until_ns: int | None = None


TURN = Wait(lambda: True)  # Lets the other processes run.

T = TypeVar("T")
Waiting = Generator[Wait, None, T]
Task = Waiting[int]
# A program returns its output, or its exit status, or a task if it may have to wait.
Outcome = str | int | Task
Program = Callable[["Process"], Outcome]


class Exit(Exception):
    """Ends the process, with a message for its stderr."""

    def __init__(self, message: str = "", status: int = 1) -> None:
        super().__init__(message)
        self.message = message
        self.status = status


@dataclass(eq=False)
class Process:
    android: "Android"
    argv: list[str]
    uid: int
    environment: dict[str, str]
    # One table of descriptors for each redirection in force. The last is the current one.
    descriptor_stack: list[dict[int, Stream]]
    pid: int = 0
    session: int = 0
    ancestor: int = 0  # The pid of the first process in its line. It outlasts a change of session.
    folder: str = "/"
    # Somebody on the host waits for it, so its sleep moves the phone's clock.
    foreground: bool = False
    ignored_signals: frozenset[int] = frozenset()
    caught_signals: frozenset[int] = frozenset()
    interrupted: bool = False
    killed: bool = False
    status: int | None = None
    waiting: Wait | None = field(default=TURN, repr=False)  # None while it runs.

    @property
    def name(self) -> str:
        return self.argv[0].rpartition("/")[2]

    @property
    def arguments(self) -> list[str]:
        return self.argv[1:]

    @property
    def descriptors(self) -> dict[int, Stream]:
        return self.descriptor_stack[-1]

    def path(self, name: str) -> str:
        return name if name.startswith("/") or not name else f"{self.folder.rstrip('/')}/{name}"

    def write(self, content: str | bytes) -> None:
        if content:
            self.descriptors[1].write(encode(content) if isinstance(content, str) else content)

    def print_error(self, message: str) -> None:
        try:
            self.descriptors[2].write(encode(f"{message}\n"))
        except OSError:
            return  # There is nowhere left to say it.

    def read(self, enough: Callable[[bytearray], bool] = lambda _: False) -> Waiting[Stream]:
        """Waits until stdin holds enough or has ended, and returns it."""
        stdin, kernel = self.descriptors[0], self.android.kernel
        yield Wait(lambda: enough(stdin.unread) or not kernel.has_writer(stdin))
        return stdin

    def read_all(self) -> Waiting[bytes]:
        stdin = yield from self.read()
        return stdin.take(len(stdin.unread))

    def sleep(self, duration_s: float) -> Waiting[None]:
        """A signal that the process catches ends the sleep early."""
        kernel = self.android.kernel
        until_ns = kernel.now_ns + round(duration_s * SECOND_NS)
        while self.foreground and kernel.now_ns < until_ns and not self.interrupted:
            kernel.advance(min(until_ns - kernel.now_ns, 60 * SECOND_NS))
            yield TURN
        yield Wait(lambda: self.interrupted, until_ns)

    def fork(self, body: Program) -> "Process":
        """Starts a child. It first runs when this process next waits, so it can be adjusted."""
        child = Process(
            self.android,
            list(self.argv),
            self.uid,
            dict(self.environment),
            [dict(self.descriptors)],
            session=self.session,
            ancestor=self.ancestor,
            folder=self.folder,
            foreground=self.foreground,
            ignored_signals=self.ignored_signals,
        )
        return self.android.kernel.start(child, body)

    def join(self) -> Task:
        yield Wait(lambda: self.status is not None)
        return self.status or 0

    def execute(self, argv: list[str]) -> Task:
        """Becomes another program, as exec does."""
        program = self.android.files.find_program(argv[0], self)
        if program is None:
            raise Exit(f"{self.argv[0]}: {argv[0]}: inaccessible or not found", 127)
        self.argv = argv
        return (yield from self.run(program))

    def run(self, program: Program) -> Task:
        outcome = program(self)
        if isinstance(outcome, str):
            self.write(outcome)
            return 0
        return outcome if isinstance(outcome, int) else (yield from outcome)
