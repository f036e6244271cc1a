"""`pacegate harness`: writes the Android harness into an app's module."""

from pathlib import Path
from typing import Annotated

import typer

from analysis.errors import BadInput
from lab.cli.terminal import stdout

_RULES = "pacegate-rules.pro"


def command(
    module: Annotated[
        Path, typer.Argument(metavar="MODULE", help="The app's Gradle module, such as app/.")
    ],
    force: Annotated[
        bool, typer.Option("--force", help="Replace files that differ from this release's.")
    ] = False,
) -> None:
    """Add the harness, which times journeys, to an app's sources."""
    if not module.is_dir():
        raise BadInput(f"{module} is not a folder. Name the app's Gradle module, such as app/.")
    texts = {module / name: text for name, text in _harness().items()}
    try:
        stale = [path for path, text in texts.items() if not _has_text(path, text)]
        if not force and (taken := [str(path) for path in stale if path.exists()]):
            raise BadInput(
                f"Nothing was written, because these differ from this release's harness: "
                f"{', '.join(taken)}. Add --force to replace them."
            )
        for path in stale:
            verb = "Replaced" if path.exists() else "Wrote"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(texts[path], encoding="utf-8", newline="\n")
            stdout.print(f"{verb} {path}", soft_wrap=True)
    except OSError as error:
        raise BadInput(f"{error.filename or module} cannot be written: {error.strerror}.") from None
    advice = f"Add {_RULES} to the proguardFiles of the build type that you measure."
    stdout.print(advice if stale else f"The harness in {module} is up to date.", soft_wrap=True)


def _harness() -> dict[Path, str]:
    """Returns the text of each harness file, by its path in a module."""
    lab = Path(__file__).parents[1]
    # A wheel carries a copy of the checkout's folder: see `force-include` in pyproject.toml.
    folder = lab / "harness" if (lab / "harness").is_dir() else lab.parent / "deploy" / "android"
    places = {
        "src/main/java" / path.relative_to(folder / "src"): path
        for path in sorted(folder.glob("src/**/*.java"))
    }
    places[Path(_RULES)] = folder / _RULES
    return {place: path.read_text(encoding="utf-8") for place, path in places.items()}


def _has_text(path: Path, text: str) -> bool:
    """Returns whether the file has this text, apart from line ends, which git may change."""
    return path.exists() and path.read_text(encoding="utf-8", errors="replace") == text
