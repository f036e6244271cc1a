import shlex
import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

SCRIPTS = [
    "echo a  b 'c  d' \"e  f\" g\\ \\ h '' \"\"",
    "x='a  b'; printf '[%s]' $x \"$x\" ${x}c \"\" $none; echo",
    "echo 'a\\tb' \"\\$x \\\" \\\\ \\a\"; echo -n x; echo -E 'a\\tb'",
    "echo a#b # comment\necho \\\nnext",
    "false; echo $?; true && echo yes || echo no; ! true; echo $?",
    "false && echo a || echo b && echo c",
    "{ echo a; echo b >&2; } 2>/dev/null; (x=1; exit 3); echo $? $x",
    "echo a >f; echo b >>f; cat <f; cat f | grep -c .; cat nothing 2>/dev/null; echo $?",
    "{ echo out; echo err >&2; } 2>&1 >/dev/null | cat",
    'echo "$(echo "a  b"; echo c)" $(echo d; echo e); x=$(false); echo $?',
    "x=7; echo $((x * (2 + 1) - $x / 2)) $((-7 / 2)) $((-7 % 2)) $((x > 3)) $((2147483647 + 1))",
    "touch b.x a.x .h.x; echo *.x '*'.x [a].? *.none; mkdir d; touch d/e; echo */e ./d/*",
    "for i in 1 2 3 4; do [ $i = 2 ] && continue; [ $i -ge 4 ] && break; echo $i; done",
    "i=3; while [ $i -gt 0 ]; do i=$((i-1)); echo $i; done; until true; do echo never; done",
    "if false; then echo a; elif [ -z '' ]; then echo b; else echo c; fi; if false; then :; fi",
    'echo " 1  2 3 " >f; read a b <f; echo "$a|$b"; printf x >f; read a <f; echo $? $a',
    "printf 'a\\nb\\n' | while read line; do echo \"<$line>\"; done",
    "read a <missing && echo read; echo $?",
    "a=1 b=2; export a; sh -c 'echo $a-$b'; b=3 sh -c 'echo $b'; echo $b",
    "sh -c 'echo $0 $1 $#' name first",
    "sh -c 'printf \"<%s>\" \"$@\"; x=\"$@\"; echo $x' name 'a  b' '' c; printf '<%s>' \"$@\" end",
    "echo '#!/bin/sh' >s; ./s; [ $? -ge 126 ] && echo refused",
    ": >e; [ -s e ]; echo $?; [ -f e ]; echo $?; [ ! -d e ]; echo $?; [ 1 -eq ]; echo $?",
    "[ '' -ge 450 ]; echo $?; [ a != b ]; echo $?; test; echo $?",
    "p=/a/b.c.d; echo ${p##*/} ${p#*/} ${p%.*} ${p%%.*} ${none:-x} ${p:-x}",
    "exec 2>/dev/null; nothing_of_this_name; echo $?; exec echo last; echo never",
    "set -e; false || echo kept; if false; then :; fi; false; echo never",
    "sleep 5 >/dev/null 2>&1 & kill $!; echo $?",
    "echo before; exit 300",
    "echo 'unclosed",
    "echo a; ; echo b",
    "{ echo a & ; }",
    "if true; then echo a",
    "echo $((1 / 0))",
    "echo a )",
]


@pytest.fixture
def both(pixel4a, program, tmp_path):
    """The exit status and output of a script on the phone, and under the real mksh."""
    mksh = program("mksh")

    def run(script):
        real = subprocess.run([mksh, "-c", script], cwd=tmp_path, capture_output=True)
        virtual = pixel4a.adb("shell", f"cd /data/local/tmp; sh -c {shlex.quote(script)}")
        return [(it.returncode, it.stdout, bool(it.stderr)) for it in (virtual, real)]

    return run


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_script_behaves_as_under_mksh(both, script):
    virtual, real = both(script)
    assert virtual == real


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text("ab '\"\\$`*?[]{}()<>|&;#~!=%\n\té", max_size=8), min_size=1, max_size=3))
def test_quoted_words_survive_two_shells_as_under_mksh(both, words):
    virtual, real = both(shlex.join(["sh", "-c", shlex.join(["printf", "<%s>", *words])]))
    assert virtual == real == (0, "".join(f"<{word}>" for word in words).encode(), False)


def test_an_unknown_command_exits_127_and_never_reaches_the_host(pixel4a, tmp_path):
    status, _, errors = pixel4a.run(f"/usr/bin/touch {tmp_path}/escaped")
    assert status == 127
    assert "inaccessible or not found" in errors
    assert not (tmp_path / "escaped").exists()


@pytest.mark.parametrize("script", ["echo `id`", "cat <<EOF\nEOF", "f() { :; }", "echo ${#x}"])
def test_syntax_outside_the_subset_is_refused(pixel4a, script):
    assert pixel4a.run(script)[:2] == (1, "")


def test_sleep_moves_the_phones_clock(pixel4a):
    before, after = pixel4a.out("cat /proc/uptime; sleep 86400; cat /proc/uptime").splitlines()
    assert float(after.split()[0]) - float(before.split()[0]) == pytest.approx(86400)


def test_an_endless_loop_ends_when_the_host_hangs_up(pixel4a):
    first = pixel4a.phone.snapshot()
    with pixel4a.device.shell("echo started; while true; do :; done", stream=True) as connection:
        assert connection.read(7) == b"started"
    assert pixel4a.out("ps -A -o ARGS | grep -c 'whil[e]'; true") == "0"
    assert pixel4a.phone.snapshot() == first


def test_a_background_job_that_holds_the_output_keeps_the_stream_open(pixel4a):
    with pytest.raises(subprocess.TimeoutExpired):
        pixel4a.adb("shell", "sleep 100 &", timeout=0.3)


def test_pkill_matches_the_script_that_runs_it(pixel4a):
    assert pixel4a.run("pkill -f marker; echo survived")[:2] == (143, "")
