"""A team that has only Macrobenchmark JSON follows the manual."""

import json
import shutil

from analysis.formats.samples.reader import read_samples
from tests.manual.pages import blocks
from tests.manual.reader import Reader

PAGE = "importing.md"


def write_results(path, ms):
    runs = [ms * wobble for wobble in (0.99, 1.0, 1.01) * 5]
    benchmark = {
        "name": "startup",
        "className": "com.example.StartupBenchmark",
        "metrics": {"timeToInitialDisplayMs": {"runs": runs}},
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"context": {}, "benchmarks": [benchmark]}))


def test_every_block_of_the_page_works_on_a_slowdown_of_8_percent(pacegate, program):
    program("bash")
    folder = pacegate.folder
    for side, ms in (("before", 400), ("after", 432)):
        write_results(folder / f"{side}.json", ms)
        for run in range(3):
            write_results(folder / f"results/{side}/{run}/Pixel 6/app-benchmarkData.json", ms + run)

    with Reader(pacegate, [PAGE]) as reader:
        first = reader.take(PAGE, "Comparing results measured elsewhere")
        assert "8.0% slower" in reader.run(first, exits_with=1)
        assert (folder / "pacegate-report/report.html").exists()

        assert reader.run(reader.take(PAGE, "Files and folders")).startswith("UNCHANGED")
        comparison = json.loads((folder / "pacegate-report/comparison.json").read_bytes())
        assert comparison["metrics"][0]["rounds"] == 3

        heading = "A threshold for one benchmark"
        (folder / "pacegate.toml").write_text(reader.take(PAGE, heading, "toml"))
        assert "(threshold 5%)" in reader.run(reader.take(PAGE, heading), exits_with=1)

        assert "Samples (jetpack)" in reader.run(reader.take(PAGE, "Checking a file"))
        samples = read_samples(reader.take(PAGE, "The samples CSV", "csv").encode(), PAGE).samples
        assert [block.values for block in samples] == [(381.2, 379.8), (384.0,)]
    assert "warning" not in reader.said()
    assert reader.left() == []


def test_the_readme_compares_the_files_of_a_real_phone(pacegate, program, corpus):
    program("bash")
    for side in ("before", "after"):
        real = corpus / f"benchmark/pixel4a-startup-{side}.json"
        shutil.copy(real, pacegate.folder / f"{side}.json")
    (line,) = (it for it in blocks("README.md", "Use")[0].splitlines() if " compare " in it)
    with Reader(pacegate, []) as reader:
        assert "+7.2%" in reader.run(line)
