"""A behaviour diff as HTML, for the report and the job's page."""

from analysis.behaviour.diff import BehaviourDiff, BehaviourVerdict
from analysis.reports.behaviour import wording
from analysis.reports.jinja import render

MAX_FUNCTIONS = 300
MAX_INPUTS = 20
MAX_VALUE_CHARS = 600

_TONES = {
    BehaviourVerdict.DEVIATES: "pg-regressed",
    BehaviourVerdict.INCOMPARABLE: "pg-inconclusive",
    BehaviourVerdict.SAME: "pg-unchanged",
}


def render_behaviour(diff: BehaviourDiff) -> str:
    """Returns escaped HTML, styled by `pacegate/report.css` and `behaviour.css` alone."""
    return render(
        "behaviour.html",
        diff=diff,
        words=wording,
        tones=_TONES,
        max_functions=MAX_FUNCTIONS,
        max_inputs=MAX_INPUTS,
        max_chars=MAX_VALUE_CHARS,
    )
