import zlib

import pytest

TEXT = """\
# tracer: nop
     com.example-4211  ( 4211) [000] ...1 10.000001: tracing_mark_write: E|4211
     com.example-4211  ( 4211) [000] ...1 10.000002: tracing_mark_write: B|4211|open|chat
     com.example-4211  ( 4211) [000] ...1 10.000003: tracing_mark_write: B|4211|instant
     com.example-4211  ( 4211) [000] ...1 10.000003: tracing_mark_write: E
     com.example-4211  ( 4211) [000] ...1 10.000003: tracing_mark_write: B|4211|bind
     com.example-4211  ( 4211) [000] ...1 10.000004: tracing_mark_write: S|4211|load|7
     com.example-4211  ( 4211) [000] ...1 10.000004: tracing_mark_write: C|4211|items|3
     com.example-4211  ( 4211) [000] ...1 10.000005: tracing_mark_write: E|4211
     com.example-4211  ( 4211) [000] ...1 10.000006: tracing_mark_write: G|4211|net|fetch|7
     com.example-4211  ( 4211) [000] ...1 10.000007: tracing_mark_write: E|4211
   binder:4211_2-4230  (-----) [001] ...1 10.000008: tracing_mark_write: F|4211|load|7
           <...>-4230  [001] 10.000009: tracing_mark_write: H|4211|net|7
           <...>-4230  [001] 10.000009: tracing_mark_write: B|4211|never ends
"""


@pytest.mark.parametrize(
    "saved",
    [
        TEXT,
        TEXT.partition("\n")[2],
        TEXT.replace("\n", "\\n\\\n"),
        f"<!DOCTYPE html>\n<script>\n{TEXT}</script>",
        b"capturing trace... done\nTRACE:\n" + zlib.compress(TEXT.encode()),
        TEXT.replace("H|4211|net|7", "H|4211|net|fetch|7"),
    ],
    ids=["plain", "no header", "escaped", "page", "compressed", "named end"],
)
def test_markers_nest_on_their_thread(read, outline, saved):
    expected = ["open|chat", " instant", " bind", "  ~load", " ~fetch", "never ends"]
    assert outline(read(saved)) == expected


def test_spans_have_durations_and_the_name_of_their_main_thread(read):
    file = read(TEXT)
    spans = list(file.traces[0].spans())
    assert [span.duration_ns for span in spans] == [5000, 0, 2000, 4000, 3000, None]
    assert {span.service for span in spans} == {"com.example"}
    assert "t: Ends of spans that began before the trace did: 1." in file.warnings


def line(at_s, text, cpu=0, event="tracing_mark_write"):
    return f"  <...>-31 (  31) [00{cpu}] ...1 {at_s}.000000: {event}: {text}\n"


DRAW = line(5, "B|31|draw") + line(6, "E|31")
PS = "PROCESS DUMP\nUSER     PID  PPID     VSZ    RSS WCHAN  PC S NAME          COMM\n"
THREADS = "USER  PID  TID CMD\nu0_a7  31   31 Thread 1 2 S other\n"
RENAME = "pid=31 oldcomm=main newcomm=org.chat oom_score_adj=0"


@pytest.mark.parametrize(
    "saved",
    [
        f"{PS}u0_a7  31  1  900  80 SyS_epoll_wait 7f12 S org.chat  app_process64\n{THREADS}{DRAW}",
        f"{DRAW}{PS}u0_a7  31  1  900  80          0 R org.chat  [chat]\n".replace("\n", "\r\n"),
        f"{PS}root  31  1  900  80 0 0 S usap64  app\n{line(4, RENAME, event='task_rename')}{DRAW}",
        {
            "traceEvents": [],
            "systemTraceEvents": DRAW,
            "androidProcessDump": f"{PS}u 31 1 0 0 S org.chat",
        },
    ],
    ids=["dump first", "dump last", "started after the dump", "JSON"],
)
def test_a_process_is_named_by_the_dump_or_by_its_renaming(read, saved):
    assert read(saved).traces[0].roots[0].service == "org.chat"


@pytest.mark.parametrize(
    ("loss", "cpu"),
    [
        ("CPU:0 [LOST 412 EVENTS]", 0),
        ("CPU:0 [LOST EVENTS]", 0),
        ("##### CPU 1 buffer started ####", 1),
    ],
)
def test_no_span_is_made_across_lost_events(read, loss, cpu):
    file = read(f"{line(1, 'B|31|cut')}{loss}\n{line(4, 'E|31', cpu)}{DRAW}")
    timed = [(span.name, span.duration_ns) for span in file.traces[0].roots if span.duration_ns]
    assert timed == [("draw", 10**9)]
    assert "Events were lost" in file.warnings[0]


def test_an_end_that_names_a_span_ends_no_other(read):
    marks = "B|31|a E|31|a B|31|commit E|31|stray B|31|wait E|31|wiat E|31|commit B|31|next E|31"
    file = read("".join(line(at_s, mark) for at_s, mark in enumerate(marks.split())))
    assert [(s.name, s.duration_ns, len(s.children)) for s in file.traces[0].spans()] == [
        ("a", 10**9, 0),
        ("commit", 4 * 10**9, 1),
        ("wait", None, 0),
        ("next", 10**9, 0),
    ]


def test_each_cpu_s_idle_task_is_a_thread_of_its_own(read):
    marks = [(1, "B|0|touch", 0), (2, "B|0|vsync", 1), (3, "E|0", 0), (7, "E|0", 1)]
    file = read("".join(line(*mark).replace("-31 ", "-0 ") for mark in marks))
    assert [span.duration_ns for span in file.traces[0].roots] == [2 * 10**9, 5 * 10**9]
