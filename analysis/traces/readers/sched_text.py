"""Reads the scheduler's, the tasks' and binder's events in ftrace text."""

import re

from analysis.traces.readers.ftrace import Ftrace
from analysis.traces.threads import system_trace

_ID = r"(\d{1,9})\b"
_SWITCH = re.compile(
    rf".*? prev_pid={_ID} \S++ prev_state=(\S)\S*+ ==> next_comm=(.{{0,16}}) next_pid={_ID}"
)
_WAKE = re.compile(rf"comm=.{{0,16}} pid={_ID}")
_BLOCKED = re.compile(rf"pid={_ID} io_?wait=(\d)")
_NEW_TASK = re.compile(rf"pid={_ID} comm=(.{{0,16}}) clone_flags=([0-9a-f]{{1,16}})")
_RENAME = re.compile(rf"(?:pid={_ID} )?.*?newcomm=(.{{1,16}}) oom")
_TRANSACTION = re.compile(
    rf".*? dest_proc={_ID} dest_thread={_ID} reply=(\d) flags=0x([0-9a-f]{{1,8}})"
)
_STATES = {
    "R": system_trace.RUNNABLE,
    "D": system_trace.UNINTERRUPTIBLE,
    **dict.fromkeys("XZx", system_trace.EXITED),
}


def add_kernel_event(ftrace: Ftrace, line: re.Match[str], at_ns: int) -> None:
    system, names = ftrace.system, ftrace.thread_names
    text, tid, cpu = line["text"], int(line["tid"]), int(line["cpu"])
    match line["event"]:
        case "sched_switch" if found := _SWITCH.match(text):
            state = _STATES.get(found[2], system_trace.INTERRUPTIBLE)
            system.cpus[cpu].switch(at_ns, int(found[1]), state, int(found[4]))
            names.note(int(found[4]), found[3], at_ns)
        case "sched_waking" | "sched_wakeup" | "sched_wakeup_new" if found := _WAKE.match(text):
            # The third flag says that a hard or a soft interrupt was being served.
            in_interrupt = (line["flags"] or "...")[2] in "hHs"
            system.cpus[cpu].wake(at_ns, int(found[1]), in_interrupt=in_interrupt)
        case "sched_blocked_reason" if found := _BLOCKED.match(text):
            system.blocked[int(found[1])].append((at_ns, found[2] != "0"))
        case "task_newtask" if found := _NEW_TASK.match(text):
            system.add_task(at_ns, tid, int(found[1]), int(found[3], 16))
            names.note(int(found[1]), found[2], at_ns)
        case "task_rename" if found := _RENAME.match(text):
            names.note(int(found[1] or tid), found[2], at_ns)
        case "binder_transaction" if found := _TRANSACTION.match(text):
            to_pid, to_tid, flags = int(found[1]), int(found[2]), int(found[4], 16)
            system.add_transaction(at_ns, tid, to_pid, to_tid, flags, is_reply=found[3] != "0")
