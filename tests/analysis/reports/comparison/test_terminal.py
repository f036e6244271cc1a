from analysis.reports.comparison.terminal import MAX_ROWS, render_terminal


def test_the_table_matches_its_golden_file(example, golden):
    text = render_terminal(example[0], 80).plain + "\n"
    assert text == golden("terminal.txt", text)


def test_long_names_stay_whole_within_80_columns(report, metric):
    scenario = "com.example.InterpreterBenchmarksWithoutFusionDriver#select_with_paging"
    names = ["timeToInitialDisplayMs", "generateSvgAttachmentOnTheMainThreadAverageMs"]
    comparison, _ = report([metric(scenario, name) for name in names])
    lines = render_terminal(comparison, 80).plain.splitlines()
    assert max(map(len, lines)) <= 80
    assert [line.split()[0] for line in lines[4:6]] == names


def test_it_says_how_many_metrics_were_left_out(report, metric):
    comparison, _ = report([metric(f"s{i}") for i in range(MAX_ROWS + 7)])
    assert "7 more metrics left out: 7 regressed." in render_terminal(comparison, 80).plain


def test_scenarios_that_differ_only_by_package_keep_it(report, metric):
    comparison, _ = report([metric("a.Start#cold"), metric("b.Start#cold"), metric("c.Db#get")])
    lines = render_terminal(comparison, 80).plain.splitlines()
    headings = [line.split()[0] for line in lines if "(threshold" in line]
    assert headings == ["a.Start#cold", "b.Start#cold", "Db#get"]


def test_names_cannot_style_or_redraw_the_terminal(hostile):
    text = render_terminal(hostile("[red]x\x1b[2J")[0], 200).plain
    assert "[red]x" in text
    assert "\x1b" not in text
