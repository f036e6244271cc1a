import pytest
import typer
from typer.testing import CliRunner

from analysis.errors import BadInput
from lab.cli import build_app


def single_valued(command, path=()):
    for name, inner in getattr(command, "commands", {}).items():
        yield from single_valued(inner, (*path, name))
    for it in command.params:
        if it.param_type_name == "option" and not (it.is_flag or it.multiple):
            yield path, it.opts[0]


def test_every_option_of_one_value_is_refused_when_given_twice():
    root = typer.main.get_command(build_app())
    options = list(single_valued(root))
    assert {(("run",), "--flag"), (("token", "create"), "--project")} <= set(options)
    for path, option in options:
        with pytest.raises(BadInput, match=f"{option}.* is given 2 times"):
            # With --help, nothing would run even if it were let through.
            root.main([*path, option, "1", f"{option}=2", "--help"], standalone_mode=False)


@pytest.mark.parametrize("words", ["--label a --label b", "--json --json", "--flag --flag"])
def test_a_list_a_switch_and_a_value_that_looks_like_an_option_may_repeat(words):
    assert CliRunner().invoke(build_app("submit"), f"submit {words} --help").exit_code == 0
