"""`pacegate init`: a starter suite for an APK."""

from pathlib import Path
from shlex import quote
from typing import Annotated

import typer

from analysis.errors import BadInput
from lab.cli.terminal import JsonOption, print_json, stdout


def command(
    apk: Annotated[Path, typer.Argument(metavar="APK", help="The app to measure.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the suite.")] = Path(
        "pacegate.toml"
    ),
    as_json: JsonOption = False,
) -> None:
    """Write a commented starter suite for an app, with the Maestro flows in the suite's folder."""
    from analysis.formats.apk import read_build
    from analysis.stats.sentences import counted
    from devices.suite.starter import found_flows, starter_suite

    app = read_build(apk, str(apk))
    targets = {entry.target for entry in app.instrumentation} - {app.package}
    if targets and not app.launcher:
        raise BadInput(f"{apk} is a test APK for {min(targets)}. Give the app's own APK.")
    flows = found_flows(out.parent, app.package)
    suite = starter_suite(app, flows)
    try:
        with out.open("x", encoding="utf-8") as file:
            file.write(suite)
    except FileExistsError:
        raise BadInput(f"{out} exists already. Move it away, or name another with --out.") from None
    except OSError as error:
        raise BadInput(
            f"{out} cannot be written: {error.strerror}. Name another with --out."
        ) from None
    if as_json:
        print_json({"suite": str(out)})
    else:
        example = (
            f"pacegate run --before OLD.apk --after {quote(str(apk))} --suite {quote(str(out))}"
        )
        found = f", with {counted(len(flows), 'Maestro flow')} found" if flows else ""
        stdout.print(f"Wrote {out}{found}. Read it through, then:\n  {example}", soft_wrap=True)
