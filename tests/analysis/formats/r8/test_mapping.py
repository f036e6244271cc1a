import gzip
import io
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.errors import BadInput
from analysis.formats.r8.mapping import read_mapping

MAPPING = """\
# compiler: R8
# {"id":"com.android.tools.r8.mapping","version":"2.2"}
com.chat.Store -> a.b:
# {"id":"sourceFile","fileName":"Store.kt"}
    java.util.List rows -> a
    1:3:void load(int):40:42 -> a
    4:4:int com.chat.Row.size():7:7 -> a
    4:4:void load(int):44 -> a
      # {"id":"com.android.tools.r8.rewriteFrame","conditions":["throws(Ljava/lang/NullPointerException;)"],"actions":["removeInnerFrames(1)"]}
    1:5:void save():60:60 -> b
    6:9:void clear():70:73 -> b
    1:1:void sort():90:90 -> c
    2:2:void sort():0:0 -> c
      # {"id":"com.android.tools.r8.outlineCallsite","positions":{"3":1},"outline":"La/o;a()V"}
    20:25:void old() -> d
com.chat.Store$$ExternalSyntheticLambda0 -> a.l:
    1:1:void com.chat.Store.lambda$load$0():50:50 -> run
    1:1:void run():0 -> run
      # {"id":"com.android.tools.r8.synthesized"}
com.chat.Store$$ExternalSyntheticOutline0 -> a.o:
    1:4:void m():0:3 -> a
      # {"id":"com.android.tools.r8.outline"}
com.chat.Broken -> db:
    void explain() -> a
    com.chat.Broken[] split(com.chat.Broken,int) -> b
    void mend(int) -> b
"""  # noqa: E501


def read(data=MAPPING):
    return read_mapping(io.BytesIO(data.encode() if isinstance(data, str) else data))


@pytest.mark.parametrize(
    ("name", "restored"),
    [
        ("a.b", "com.chat.Store"),
        ("a.b.a", "com.chat.Store.load"),
        ("a.b#b", "com.chat.Store#clear|com.chat.Store#save"),
        ("a.b.<init>", "com.chat.Store.<init>"),
        ("a.l.run", "com.chat.Store.lambda$load$0"),
        ("android.os.Handler: db", "android.os.Handler: com.chat.Broken"),
        ("run db::a now", "run com.chat.Broken::explain now"),
        ("La/b;", "Lcom/chat/Store;"),
        ("[Ldb;", "[Lcom/chat/Broken;"),
        ("Ljava/lang/String;", "Ljava/lang/String;"),
        ("VerifyClass db", "VerifyClass com.chat.Broken"),
        ("db: #12", "com.chat.Broken: #12"),
        ("db: a.b", "com.chat.Broken: com.chat.Store"),
        ("db: users.select", "db: users.select"),
        (
            "JIT compiling db[] db.b(db, int) (kind=Baseline)",
            "JIT compiling com.chat.Broken[] com.chat.Broken.split(com.chat.Broken, int) "
            "(kind=Baseline)",
        ),
        ("void db.<init>(db", "void com.chat.Broken.<init>(com.chat.Broken"),
        (
            "blocking from void a.b.b()(r8-map-id-5f:7)",
            "blocking from void com.chat.Store.clear()(Store.kt:7)",
        ),
        ("open db", "open db"),
        ("db.query", "db.query"),
        ("GET /a.b/db", "GET /a.b/db"),
    ],
)
def test_span_names_are_restored_and_plain_words_are_not(name, restored):
    assert read().restore_name(name) == restored


@pytest.mark.parametrize(
    ("frames", "restored"),
    [
        (["a.b.a(SourceFile:2)"], ["at com.chat.Store.load(Store.kt:41)"]),
        (["a.b.b(SourceFile:3)"], ["at com.chat.Store.save(Store.kt:60)"]),
        (["a.b.d(SourceFile:22)"], ["at com.chat.Store.old(Store.kt:22)"]),
        (["db.a(Unknown Source:5)"], ["at com.chat.Broken.explain(Broken.java:5)"]),
        (["a.l.run(:1)"], ["at com.chat.Store.lambda$load$0(Store.kt:50)"]),
        (["a.o.a(:3)", "a.b.c(:2)"], ["at com.chat.Store.sort(Store.kt:90)"]),
        (["android.os.Looper.loop(Looper.java:9)"], ["at android.os.Looper.loop(Looper.java:9)"]),
        (
            ["a.b.a(SourceFile:4)"],
            ["at com.chat.Row.size(Row.java:7)", "at com.chat.Store.load(Store.kt:44)"],
        ),
        (
            ["a.b.b(Unknown Source)"],
            ["at com.chat.Store.save(Store.kt)", "<OR> at com.chat.Store.clear(Store.kt)"],
        ),
    ],
)
def test_frames_are_restored_with_their_files_and_lines(frames, restored):
    stack = "\n".join(f"\tat {frame}" for frame in frames)
    assert read().restore_stack(stack).split("\n") == [f"\t{line}" for line in restored]


def test_an_inlined_call_on_null_was_never_entered():
    stack = "java.lang.NullPointerException: no row\n\tat a.b.a(SourceFile:4)"
    assert read().restore_stack(stack).split("\n")[1:] == ["\tat com.chat.Store.load(Store.kt:44)"]


def test_exceptions_are_restored_behind_logcats_prefix_and_their_messages_kept():
    stack = "E AndroidRuntime: Caused by: db: db\nE AndroidRuntime: \tat a.b.a(:1)"
    assert read().restore_stack(stack) == (
        "E AndroidRuntime: Caused by: com.chat.Broken: db\n"
        "E AndroidRuntime: \tat com.chat.Store.load(Store.kt:40)"
    )


@pytest.mark.parametrize(
    "data",
    [
        MAPPING.replace("\n", "\r\n").encode("utf-8-sig"),
        MAPPING.encode("utf-16"),
        gzip.compress(MAPPING.rstrip().encode()),
    ],
    ids=["Windows", "UTF-16", "gzip"],
)
def test_a_mapping_reads_the_same_however_it_was_saved(data):
    assert read(data).restore_name("db.a") == "com.chat.Broken.explain"


def test_no_class_is_lost_between_the_pieces_of_a_large_file():
    long = "x" * 1000
    numbers = range(1500)
    mapping = read("".join(f"{long}.C{n} -> o.c{n}:\n    void {long}() -> a\n" for n in numbers))
    assert all(mapping.restore_name(f"o.c{n}.a") == f"{long}.C{n}.{long}" for n in numbers)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "not an R8 mapping"),
        (b"PK\x03\x04\xff", "not an R8 mapping"),
        (gzip.compress(MAPPING.encode())[:60], "cut off"),
        (b"x" * 3_000_000, "too long"),
    ],
    ids=["empty", "zip", "cut", "one line"],
)
def test_another_kind_of_file_is_refused(data, message):
    with pytest.raises(BadInput, match=message):
        read(data)


@given(st.text("xyz.:#()$ \t\n1"))
def test_text_that_names_no_class_is_left_alone(text):
    mapping = read()
    assert mapping.restore_name(text) == text
    assert mapping.restore_stack(f"at {text}") == f"at {text}"


@given(st.integers(0, len(MAPPING)), st.integers(0, 9), st.text("09:. (#\n", max_size=2))
def test_a_damaged_mapping_restores_what_it_can_and_loses_no_other_line(place, lost, damage):
    frames = (f"at a.{name}(SourceFile:{n})" for name in ("o.a", "b.c", "b.a") for n in (0, 2, 4))
    stack = "\n".join(["java.lang.NullPointerException", *frames, "at x.y.z(X.java:1)"])
    with suppress(BadInput):
        mapping = read((MAPPING[:place] + damage + MAPPING[place + lost :]).encode())
        assert mapping.restore_stack(stack).endswith("\nat x.y.z(X.java:1)")
        assert mapping.restore_name("a.b.a and x.y.z").endswith(" and x.y.z")
