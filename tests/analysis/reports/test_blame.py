import pytest
from playwright.sync_api import expect, sync_playwright

from analysis.blame.ranking import blame
from analysis.reports.blame.folded import render_folded
from analysis.reports.blame.html import render_blame, render_page
from analysis.reports.blame.plots import MAX_FRAMES, plot_frames
from analysis.stats.samples import Side
from tests.call_trees import call, chat, play

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def exact(before, after):
    return blame(play(before, 1, 5, noise=0), play(after, 2, 5, noise=0))


def test_width_is_the_median_and_overlapping_calls_fit_their_caller():
    frames = {frame.path.title: frame for frame in plot_frames(exact(chat(), chat()))}
    assert frames["query"].width_pct == pytest.approx(20)
    assert frames["fetch"].width_pct + frames["avatar"].width_pct == pytest.approx(32.5)


def test_names_stay_text_and_nothing_is_styled_inline():
    html = render_blame(exact(chat(), chat(call('"><script>alert</script>', 50))))
    assert "&lt;script&gt;alert" in html
    assert "<script" not in html
    assert "style=" not in html


def test_a_huge_graph_is_cut_to_its_widest_paths_and_its_suspects():
    names = ["call_" + "".join(chr(103 + int(digit)) for digit in str(n)) for n in range(2000)]
    wide = [call(name, 100) for name in names]
    trees = (call("run", 1, *wide, call("narrow", ms), parallel=True) for ms in (1, 9))
    found = exact(*trees)
    assert plot_frames(found)[-1].path.title == "narrow"
    html = render_blame(found)
    assert html.count("<article") == MAX_FRAMES
    assert "1602 paths" in html
    assert len(html) < 1_000_000


def test_folded_stacks_give_each_paths_own_microseconds():
    found = exact(call("run", 1), call("run", 2, call("a;b\nc", 3)))
    assert render_folded(found, Side.BEFORE) == "run 1000\n"
    assert render_folded(found, Side.AFTER) == "run 2000\nrun;a,b c 3000\n"


@pytest.mark.system
def test_the_graph_works_by_mouse_and_keyboard_and_without_its_script(program, tmp_path):
    file = tmp_path / "blame.html"
    file.write_text(render_page(exact(chat(), chat(query_ms=70))), encoding="utf-8")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)
        page, problems = browser.new_page(), []
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.goto(file.as_uri())
        evidence, frames = page.locator(".pg-path:visible h4"), page.locator(".pg-flame a:visible")
        expect(evidence).to_contain_text("slower query")

        frames.filter(has_text="network").click()
        page.keyboard.press("z")
        expect(frames).to_have_count(4)
        page.keyboard.press("ArrowDown")
        page.keyboard.press("ArrowRight")
        expect(evidence).to_contain_text("avatar")
        page.keyboard.press("Escape")
        expect(frames).to_have_count(10)

        page.keyboard.press("/")
        page.keyboard.type("PARSE\n")
        expect(page.locator("output")).to_contain_text("2 found")
        expect(evidence).to_contain_text("load > parse")
        assert problems == []

        plain = browser.new_page(java_script_enabled=False)
        plain.goto(file.as_uri())
        plain.locator(".pg-flame a", has_text="fetch").click()
        expect(plain.locator(".pg-path:visible h4")).to_contain_text("fetch")
