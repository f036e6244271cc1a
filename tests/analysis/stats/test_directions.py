import pytest

from analysis.stats.directions import direction_of


@pytest.mark.parametrize(
    ("metric", "unit", "better"),
    [
        ("timeToInitialDisplayMs", "ms", "lower"),
        ("allocationCount", "", "lower"),
        ("jankyFrameCount", "", "lower"),
        ("droppedFramesPerSecond", "", "lower"),
        ("scoreScreenMs", "", "lower"),
        ("fpsOverlay", "ms", "lower"),
        ("https", "", "lower"),
        ("fps", "", "higher"),
        ("averageFPS", "", "higher"),
        ("scroll", "fps", "higher"),
        ("upload_throughput", "", "higher"),
        ("throughput", "MB", "higher"),
        ("throughputKb", "", "higher"),
        ("rowsPerSecond", "", "higher"),
        ("bytes_per_second", "bytes", "higher"),
        ("download", "MB/s", "higher"),
        ("frameCount", "", "none"),
        ("totalFrameCount", "count", "none"),
        ("gfxFrameTotalCount", "count", "none"),
    ],
)
def test_the_name_and_unit_say_which_way_is_better(metric, unit, better):
    assert direction_of(metric, unit) == better
