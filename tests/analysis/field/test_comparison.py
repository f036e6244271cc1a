import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.field.comparison import compare_field
from analysis.field.packing import pack_numbers, unpack_numbers
from analysis.field.samples import FieldSample
from analysis.field.sentences import field_headline
from analysis.field.sides import side_of
from analysis.field.sketch import LatencySketch
from benchmarks.field_models import Market
from benchmarks.field_rates import pooled_is_red, slow_tail_of_each_phone

SAMPLES = 20_000


@pytest.fixture(scope="module")
def before():
    draw = Market(7).draw(SAMPLES)
    return draw, side_of(draw.samples())


@pytest.fixture
def market():
    market = Market(7)
    market.draw(SAMPLES)
    return market


def verdicts(comparison):
    return [row.verdict for row in comparison.metrics]


def one_phone(seed, count, scale=100.0, installs=0, **attributes):
    values = scale * np.random.default_rng(seed).lognormal(0, 0.5, count)
    attributes = {"scenario": "open", "device_model": "Pixel 6"} | attributes
    return [
        FieldSample(value=it, install=f"{seed}.{at % installs}" if installs else "", **attributes)
        for at, it in enumerate(values)
    ]


def compare(before, after):
    return compare_field(side_of(before), side_of(after))


def test_a_change_in_the_mix_alone_is_no_slowdown(before, market):
    after = market.draw(SAMPLES, tilt=1)
    assert pooled_is_red(before[0].values, after.values)
    assert compare_field(before[1], side_of(after.samples())).verdict == "unchanged"


def test_a_faster_mix_hides_no_slowdown(before, market):
    after = market.draw(SAMPLES, tilt=-1).slower(1.15)
    assert not pooled_is_red(before[0].values, after.values)
    median = compare_field(before[1], side_of(after.samples())).metrics[0]
    assert median.verdict == "regressed"
    assert median.interval_pct[0] < 15 < median.interval_pct[1] < 25


def test_a_slower_tail_is_red_with_an_unchanged_median(before, market):
    found = compare_field(before[1], side_of(slow_tail_of_each_phone(market).samples()))
    assert verdicts(found)[::2] == ["unchanged", "regressed"]


def test_a_slowdown_of_some_phones_is_red_and_names_them():
    def side(seed, low_end):
        scales = {"Fast": 100, "Mid": 200, "Slow": low_end}
        return [
            sample
            for at, (model, scale) in enumerate(scales.items())
            for sample in one_phone(seed + at, 3000, scale, 600, device_model=model)
        ]

    found = compare(side(0, 500), side(10, 650))
    assert {it.name for it in found.metrics[0].phones if it.verdict == "regressed"} == {
        "low-end",
        "Slow",
    }
    assert "on low-end phones" in field_headline(found)
    assert found.metrics[0].verdict == "regressed" != found.metrics[0].own_verdict
    assert "at p50" not in field_headline(found)


@pytest.mark.parametrize(("scale", "verdict"), [(100, "unchanged"), (130, "regressed")])
@pytest.mark.parametrize("count", [1000, 10_000])
def test_one_chatty_install_neither_raises_an_alarm_nor_hides_one(scale, verdict, count):
    chatty = one_phone(3, count, 400 if verdict == "unchanged" else 30, installs=1)
    after = one_phone(2, 5000, scale, installs=1000) + chatty
    assert compare(one_phone(1, 5000, installs=1000), after).verdict == verdict


def test_many_samples_of_a_few_installs_prove_nothing():
    def side(seed, scales):
        return [it for at, s in enumerate(scales) for it in one_phone(seed + at, 2000, s, 1)]

    found = compare(side(0, (80, 100, 120)), side(10, (110, 130, 150)))
    assert found.verdict == "inconclusive"


def test_sides_that_share_few_phones_give_no_verdict_and_say_why():
    before = one_phone(1, 3000) + one_phone(2, 9000, device_model="Old")
    found = compare(before, one_phone(3, 3000) + one_phone(4, 9000, 300, device_model="New"))
    assert set(verdicts(found)) == {found.verdict} == {"inconclusive"}
    assert "overlap too little to tell: 25%" in field_headline(found)


@pytest.mark.parametrize(
    ("model", "verdict"), [("Emulator", "unchanged"), ("Pixel 6", "inconclusive")]
)
def test_one_chatty_install_neither_makes_nor_breaks_the_overlap(model, verdict):
    before = one_phone(1, 5000, installs=1000)
    after = one_phone(2, 5000, installs=1000) + one_phone(3, 12_000, installs=1, device_model=model)
    if model == "Pixel 6":
        after += one_phone(4, 9000, 300, installs=1800, device_model="New")
    assert compare(before, after).verdict == verdict


def test_a_scenario_that_after_lacks_is_not_cleared_but_a_new_one_does_no_harm():
    both = one_phone(1, 5000), one_phone(2, 5000)
    extra = one_phone(3, 100, scenario="pay")
    assert compare(both[0], both[1] + extra).verdict == "unchanged"
    assert "pay at p50: after has no samples" in field_headline(compare(both[0] + extra, both[1]))


def test_fewer_frames_per_second_is_worse():
    sides = (one_phone(s, 2000, fps, metric="fps", unit="") for s, fps in ((1, 60), (2, 45)))
    assert compare(*sides).verdict == "regressed"


def test_zero_is_a_value():
    zeros, ones = ([FieldSample(scenario="a", value=value)] * 500 for value in (0, 1))
    assert compare(zeros, zeros).verdict == "unchanged"
    assert "up from zero" in field_headline(compare(zeros, ones))


def test_an_interval_holds_through_every_look():
    misses = 0
    for seed in range(20):
        sides = one_phone(2 * seed, 1500, installs=300), one_phone(2 * seed + 1, 1500, installs=300)
        looks = (compare(*(it[:end] for it in sides)) for end in range(150, 1501, 150))
        intervals = [row.interval_pct for it in looks for row in it.metrics if row.interval_pct]
        assert intervals
        misses += any(not low < 0 < high for low, high in intervals)
    assert misses == 0


SAMPLE = st.tuples(st.floats(0, 1e12), st.text(max_size=2))


@given(st.lists(SAMPLE, min_size=1), st.lists(SAMPLE))
def test_stored_sketches_merge_into_that_of_all_their_samples(first, second):
    def sketch(samples):
        made = LatencySketch()
        for sample in samples:
            made.add(*sample)
        return LatencySketch.from_bytes(made.to_bytes())

    merged = sketch(first)
    merged.merge(sketch(second))
    assert merged.to_bytes() == sketch(second + first).to_bytes()
    largest = max(value for value, _ in first + second)
    assert merged.quantile(1) == pytest.approx(largest, rel=0.041, abs=2e-6)


@given(st.lists(st.integers(0, 2**63 - 1), min_size=1))
def test_numbers_of_any_size_are_packed_exactly(numbers):
    assert unpack_numbers(pack_numbers(np.array(numbers))).tolist() == numbers


def test_a_stored_sketch_keeps_its_meaning():
    sketch = LatencySketch.from_bytes(bytes.fromhex("3bcbacdbc67280ad8d110800"))
    assert (sketch.count, round(sketch.quantile(0.5))) == (3, 255)
    assert sketch.entries()[1].tolist() == [11, 30, 32]
