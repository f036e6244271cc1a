"""`demo`: plays the story, points to each chapter as it arrives, and then keeps serving."""

import threading
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING

from rich.console import Console

from lab.cli.terminal import print_json, stderr, stdout
from lab.demo.temporary_lab import PROJECT, TemporaryLab, temporary_lab

if TYPE_CHECKING:
    from lab.demo.chapters import Chapter

_MODEL, _PHONES = "pixel4a", 3


def tell_the_story(port: int, *, as_json: bool) -> None:
    with suppress(KeyboardInterrupt), temporary_lab(port, [_MODEL] * _PHONES) as lab:
        chapters = _play(lab, stderr if as_json else stdout)
        if as_json:
            told = [asdict(chapter) for chapter in chapters]
            print_json({"jobs": _comparisons(), "chapters": told, "sign_in": _sign_in_link()})
        threading.Event().wait()


def _play(lab: TemporaryLab, console: Console) -> list["Chapter"]:
    from lab.demo.days import back_date
    from lab.demo.story import Story

    story = Story(lab, _MODEL)
    chapters: list[Chapter] = []
    for chapter in story.play():
        _tell(chapter, console)
        if not chapters:
            _invite(console, "The rest fills in over the next few minutes.")
        chapters.append(chapter)
    back_date(story.days.ends)
    _invite(
        console,
        "That is the whole story. All of it was measured just now, on virtual phones; the demo has "
        f"moved its dates back, over {len(story.days.ends)} working days.",
    )
    return chapters


def _tell(chapter: "Chapter", console: Console) -> None:
    if chapter.happened:
        console.print(f"\n{chapter.name}", style="bold")
    else:
        console.print(f"\n{chapter.name}: this did not happen as planned", style="bold yellow")
    console.print(chapter.text)
    console.print(chapter.url, soft_wrap=True)


def _invite(console: Console, news: str) -> None:
    console.print(f"\n{news}")
    console.print(f"Open the verdicts, signed in: {_sign_in_link()}", style="bold", soft_wrap=True)
    console.print("Ctrl-C ends the demo, and deletes its data.")


def _sign_in_link() -> str:
    from django.urls import reverse

    from web.accounts.users import sign_in_link

    return sign_in_link(reverse("project", args=[PROJECT]))


def _comparisons() -> list[object]:
    from analysis.models import StoredComparison

    stored = StoredComparison.objects.order_by("job")
    return [it.comparison.model_dump(mode="json") for it in stored]
