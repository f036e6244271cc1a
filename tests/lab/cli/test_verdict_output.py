import pytest
import typer

from analysis.errors import BadInput
from analysis.stats.comparison import Comparison
from analysis.stats.samples import Measurements
from lab.cli.out_folder import prepare_out
from lab.cli.verdict_output import present


@pytest.mark.parametrize(
    ("verdict", "code"),
    [("unchanged", 0), ("improved", 0), ("regressed", 1), ("failed", 1), ("inconclusive", 3)],
)
def test_the_exit_code_follows_the_verdict(capsys, verdict, code):
    comparison = Comparison(verdict=verdict, sentence="So it is.", metrics=())
    with pytest.raises(typer.Exit) as ending:
        present(comparison, Measurements(), out=None, as_json=False)
    assert ending.value.exit_code == code
    assert capsys.readouterr().out == f"{verdict.upper()}: So it is.\n"


def test_a_folder_that_cannot_be_made_is_refused_early(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(BadInput, match="cannot be written"):
        prepare_out(tmp_path / "file" / "report")
