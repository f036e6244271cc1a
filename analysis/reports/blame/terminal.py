"""A blame for a terminal or a CI log. Colour only repeats what the words say."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from analysis.blame.findings import Blame, Suspect
from analysis.reports.blame import wording as words
from analysis.reports.wording import one_line, trail
from analysis.stats.sentences import counted

MAX_SUSPECTS = 10
MAX_UNMATCHED = 5


def render_terminal(blame: Blame) -> Text:
    paragraphs = [
        [Text(one_line(blame.sentence), "bold")],
        list(_table("Suspect", blame.suspects, "red", blame.sampled)),
        list(_table("Lead, which may be chance", blame.leads, "yellow", blame.sampled)),
        list(_main_thread(blame)),
        list(_unmatched(blame)),
        list(_footnotes(blame)),
    ]
    return Text("\n\n").join(Text("\n").join(lines) for lines in paragraphs if lines)


def _table(heading: str, suspects: Sequence[Suspect], style: str, sampled: bool) -> Iterator[Text]:
    shown = suspects[:MAX_SUSPECTS]
    if not shown:
        return
    width = max(len("Added"), *(len(words.added(suspect.added_ms, sampled)) for suspect in shown))
    header = f" #  {'Added':>{width}}  {'Cause':<11}  "
    yield Text(header + heading, "dim")
    for rank, suspect in enumerate(shown, start=1):
        yield Text.assemble(
            f"{rank:>2}  ",
            (f"{words.added(suspect.added_ms, sampled):>{width}}", style),
            f"  {words.CAUSES[suspect.cause]:<11}  {one_line(suspect.sentence)}",
        )
        yield Text(" " * len(header) + words.stack(suspect.path, sampled), "dim")
    if hidden := suspects[MAX_SUSPECTS:]:
        yield Text(f"{counted(len(hidden), 'more suspect')} left out. --json lists all.", "dim")


def _main_thread(blame: Blame) -> Iterator[Text]:
    line = "{:<18}  {:>8}  {:>8}  ".format
    if blame.main_thread:
        yield Text(line("Main thread", "Before", "After").rstrip(), "dim")
    for *cells, change in map(words.activity_row, blame.main_thread):
        yield (
            Text.assemble(line(*cells), (change, "red")) if change else Text(line(*cells).rstrip())
        )


def _unmatched(blame: Blame) -> Iterator[Text]:
    for side, paths in blame.unmatched:
        if paths:
            yield Text(f"{words.SIDES[side]}:")
        for path in paths[:MAX_UNMATCHED]:
            yield Text(f"  {trail(path)}", "dim")
        if hidden := paths[MAX_UNMATCHED:]:
            yield Text(f"  {counted(len(hidden), 'more path')} left out. --json lists all.", "dim")


def _footnotes(blame: Blame) -> Iterator[Text]:
    if blame.compared:
        tally = (f"{n:,} {words.STATUSES[status]}" for status, n in words.statuses(blame).items())
        yield Text(words.scenario(blame), "dim")
        yield Text(f"{counted(len(blame.paths), 'call path')}: {', '.join(tally)}.", "dim")
    for warning in blame.warnings:
        yield Text(one_line(warning), "yellow")
