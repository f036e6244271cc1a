import pytest

from devices.journeys.driver import FlowFailed
from tests.devices.journeys.screens import node, run

SCREEN = "".join(
    [
        node("Title\nline", at=(0, 0, 1000, 100)),
        node(
            "",
            node("Buy", at=(0, 100, 200, 200)),
            node("", at=(800, 100, 900, 200), content_desc="Star", checked="true"),
            at=(0, 100, 1000, 200),
            resource_id="app:id/first",
        ),
        node(
            "",
            node("", node("$5 (net", at=(400, 200, 600, 300)), at=(300, 200, 600, 300)),
            node("Buy", at=(0, 200, 200, 300), clickable="true"),
            at=(0, 200, 1000, 300),
            resource_id="app:id/second",
        ),
        node("", at=(0, 300, 1000, 400), hint="Email"),
        node("Off the screen", at=(0, 1995, 1000, 2100)),
    ]
)


@pytest.mark.parametrize(
    ("selector", "point"),
    [
        ("title line", (500, 50)),
        ("'Ti.*'", (500, 50)),
        ("Title", None),
        ("Star", (850, 150)),
        ("Email", (500, 350)),
        ("$5 (net", (500, 250)),
        (r"'\Q$5 (\E.*'", (500, 250)),
        ("Off the screen", None),
        ("{id: first}", (500, 150)),
        ("{id: 'app:id/sec.*'}", (500, 250)),
        ("Buy", (100, 250)),
        ("{text: Buy, index: 0}", (100, 150)),
        ("{text: Buy, index: -1}", (100, 250)),
        ("{text: Buy, index: 2}", None),
        ("{checked: true}", (850, 150)),
        ("{text: Star, checked: off}", None),
        ("{traits: square}", (850, 150)),
        ("{width: 295, tolerance: 5}", (450, 250)),
        ("{text: Buy, above: $5 (net}", (100, 150)),
        ("{text: Buy, below: Email}", None),
        ("{rightOf: $5 (net}", (850, 150)),
        ("{text: Star, leftOf: Buy}", None),
        ("{text: Buy, childOf: {id: first}}", (100, 150)),
        ("{containsChild: Star}", (500, 150)),
        ("{containsDescendants: [Buy, $5 (net]}", (500, 250)),
    ],
)
def test_a_selector_finds_what_maestro_would(selector, point):
    flow = f"- runFlow: {{optional: true, commands: [{{tapOn: {selector}}}]}}"
    assert run(flow, SCREEN).calls == ([("tap", *point)] if point else [])


def test_a_pattern_that_would_fill_the_memory_fails_its_step():
    with pytest.raises(FlowFailed, match="repeats too many times"):
        run("- tapOn: '((a{999}){999}){999}'", SCREEN)
