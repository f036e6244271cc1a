"""Each stored format says its version, is the first without one, and is refused if newer."""

import json

import pytest

from analysis.behaviour.calls import BehaviourLog
from analysis.blame.contracts import Contract
from analysis.errors import BadInput
from analysis.explanations.blocks import BlockEntry
from analysis.explanations.explanation import Explanation
from analysis.stats.comparison import Comparison
from devices.android.journal import Entries, Journal
from devices.mock.bundle import pack_mocks
from devices.protocol.faults import LabFault
from devices.protocol.messages import AttemptResult

BLOCK = {"folder": "b", "scenario": "s", "side": "after", "package": "app", "purpose": "samples"}
LEAST = {
    AttemptResult: {},
    BehaviourLog: {},
    BlockEntry: BLOCK | {"round": 1, "warmups": 0, "iterations": 1, "counted": True},
    Comparison: {"verdict": "unchanged", "sentence": "", "metrics": []},
    Contract: {},
    Entries: {"boot_id": "1"},
    Explanation: {},
}


@pytest.mark.parametrize("shape", LEAST)
def test_a_format_has_a_version_and_refuses_a_newer_one_whatever_else_changed(shape):
    assert json.loads(shape.model_validate(LEAST[shape]).model_dump_json())["version"] == 1
    with pytest.raises(BadInput, match=r"version 2, and this Pacegate reads up to 1\. Upgrade"):
        shape.model_validate_json('{"version": 2}')


def test_a_newer_journal_is_not_offered_for_deletion(tmp_path):
    (tmp_path / "loan.json").write_text('{"version": 2}')
    with pytest.raises(LabFault, match=r"Upgrade Pacegate here\.$"):
        Journal.left_at(tmp_path / "loan.json")


def test_newer_mocks_are_refused(tmp_path):
    (tmp_path / "mocks.json").write_text('{"pacegate_mocks": 2, "mocks": []}')
    with pytest.raises(BadInput, match="newer Pacegate"):
        pack_mocks([tmp_path / "mocks.json"])
