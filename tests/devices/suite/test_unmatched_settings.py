from analysis.stats.samples import Samples
from devices.suite.schema import Suite
from devices.suite.unmatched_settings import unmatched_settings

TEST = "a.B#start"
SAMPLES = [
    Samples(scenario=TEST, metric=metric, unit="ms", values=(1.0,))
    for metric in ("timeToInitialDisplayMs", "frameOverrunMs_P90")
]


def warnings(**scenarios):
    return unmatched_settings(Suite.model_validate({"scenarios": scenarios}), SAMPLES)


def test_settings_that_apply_and_scenarios_without_any_are_not_warned_of():
    start = {"test": TEST, "threshold": 5, "metrics": {"frameOverrunMs_P90": {"gate": False}}}
    assert warnings(start=start, cold={"start": "cold"}) == []


def test_a_metric_that_the_scenario_lacks_is_given_the_nearest():
    (warning,) = warnings(start={"test": TEST, "metrics": {"frameOverrunMs": {"gate": False}}})
    assert warning.endswith("no metric of start in the files. The nearest is frameOverrunMs_P90.")


def test_only_the_first_few_of_many_are_named():
    found = warnings(**{f"s{n}": {"test": f"a.C#t{n}", "threshold": 5} for n in range(50)})
    assert (len(found), found[-1].startswith("More of")) == (6, True)
