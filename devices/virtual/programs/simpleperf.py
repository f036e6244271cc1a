"""`simpleperf`: samples an app's call stacks, and converts the recording to protobuf.

It refuses what simpleperf's cmd_record.cpp and environment.cpp refuse, and changes what they do.
"""

from devices.virtual.programs.options import number, read_options
from devices.virtual.simpleperf_report import simpleperf_report
from devices.virtual.system.process import (
    ROOT_UID,
    SECOND_NS,
    SIGINT,
    SIGTERM,
    Exit,
    Outcome,
    Process,
    Task,
    Wait,
)
from devices.virtual.system.streams import encode

_RAW_MAGIC = b"PERFILE2"
"""A virtual recording is this, and then its report."""
_CLOCKS = ("cpu-clock", "task-clock")
_MLOCK_KB = "32800"  # For eight CPUs.


def simpleperf(process: Process) -> Outcome:
    if process.uid != ROOT_UID:
        process.android.properties.set("security.perf_harden", "0", process.uid)
    match process.arguments:
        case ["list", "--show-features"]:
            return "dwarf-based-call-graph\ntrace-offcpu\nset-clockid\n"
        case ["record", *_]:
            return _record(process)
        case ["report-sample", *_]:
            return _report_sample(process)
    raise Exit("simpleperf: a virtual phone has only record, report-sample and list's features.")


def _record(process: Process) -> Task:
    long = ["app=", "duration=", "exit-with-parent", "start_profiling_fd=", "trace-offcpu"]
    options, _ = read_options(process, "e:f:go:", long, after=1)
    if not options.keys() >= {"--app", "-e", "-g", "-o", "--duration"}:
        raise Exit("simpleperf: a virtual phone needs --app, -e, -g, -o and --duration.")
    if "--trace-offcpu" in options and options["-e"] not in _CLOCKS:
        raise Exit(f"--trace-offcpu option only works with one of events {' '.join(_CLOCKS)}")
    android, name = process.android, options["--app"]
    _prepare(process, name)
    file = android.files.open_for_writing(process.path(options["-o"]), process.uid)
    # Without root, a child that runs as the app waits for it, and its parent for the child.
    process.caught_signals = frozenset(() if process.uid == ROOT_UID else (SIGINT, SIGTERM))
    if name not in android.app_processes():
        process.print_error(f"simpleperf I environment.cpp:541] Waiting for process of app {name}")
        yield Wait(lambda: name in android.app_processes())
    process.caught_signals = frozenset({SIGINT, SIGTERM})
    app = android.app_processes()[name]
    stretches = android.profiles[process] = []
    if "--start_profiling_fd" in options:
        descriptor = process.descriptors.get(number(process, options["--start_profiling_fd"]))
        if descriptor:
            descriptor.write(encode("STARTED"))
    try:
        until_ns = android.kernel.now_ns + number(process, options["--duration"]) * SECOND_NS
        yield Wait(lambda: process.interrupted or app.status is not None, until_ns)
    finally:
        android.profiles.pop(process, None)
    report = simpleperf_report(
        name,
        [stretch for package, stretch in stretches if package == name],
        event=options["-e"],
        period_ns=SECOND_NS // number(process, options.get("-f", "4000")),
        with_off_cpu="--trace-offcpu" in options,
    )
    file.write(_RAW_MAGIC + report)
    return 0


def _prepare(process: Process, name: str) -> None:
    """Raises the kernel's limits, and refuses an app that the shell may not sample."""
    android = process.android
    if process.uid == ROOT_UID:
        for sysctl, value in (("perf_event_paranoid", "-1"), ("perf_event_mlock_kb", _MLOCK_KB)):
            android.files.write(f"/proc/sys/kernel/{sysctl}", encode(value), process.uid)
        return
    android.properties.set("debug.perf_event_mlock_kb", _MLOCK_KB, process.uid)
    package = android.packages.installed.get(name)
    if package is None or not package.app.apk.profileable:
        raise Exit(f"Package {name} doesn't exist or isn't debuggable/profileable.")


def _report_sample(process: Process) -> int:
    long = ["protobuf", "show-callchain", "show-art-frames", "remove-unknown-kernel-symbols"]
    options, _ = read_options(process, "i:o:", long, after=1)
    if not options.keys() >= {"-i", "-o", "--protobuf", "--show-callchain"}:
        raise Exit("simpleperf: a virtual phone needs -i, -o, --protobuf and --show-callchain.")
    files = process.android.files
    recording = files.read(process.path(options["-i"]), process.uid)
    if not recording.startswith(_RAW_MAGIC):
        raise Exit(f"{options['-i']} is not a valid profiling record file.")
    files.write(process.path(options["-o"]), recording.removeprefix(_RAW_MAGIC), process.uid)
    return 0
