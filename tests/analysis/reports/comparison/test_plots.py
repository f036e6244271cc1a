from analysis.reports.comparison.plots import plot_samples
from analysis.stats.samples import Samples, Side


def test_a_second_phone_is_labelled_and_gets_a_threshold_of_its_own(metric):
    def side(*levels):
        return [
            Samples(scenario="s", metric="m", unit="ms", values=[level] * 5, round=number)
            for number, level in enumerate(levels, 1)
        ]

    sides = {Side.BEFORE: side(400, 200), Side.AFTER: side(500, 250)}
    plot = plot_samples(metric(), sides, second_phone_from=2)
    assert [mark.label for mark in plot.rounds] == ["round 1", "2nd phone"]
    assert [(line.start, line.end) for line in plot.thresholds] == [(0, 50), (50, 100)]
    heights = [block.median_y for block in plot.blocks]
    assert heights[0] > plot.thresholds[0].y > heights[2]
    assert heights[1] > plot.thresholds[1].y > heights[3]
