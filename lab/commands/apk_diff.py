"""`pacegate apk-diff`: what changed between two builds."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from lab.cli.terminal import JsonOption, print_json, print_warning, stdout


def command(
    before: Annotated[Path, typer.Argument(help="An APK, or a zip or folder of splits.")],
    after: Annotated[Path, typer.Argument(help="The same, for the newer build.")],
    as_json: JsonOption = False,
) -> None:
    """Show what changed between two builds. It needs no phone, and gives no verdict.

    Lists the size of dex, native libraries, resources and each entry, a baseline profile that went
    missing or shrank, content providers, start-up initializers, and the manifest's settings that
    bear on speed.
    """
    from analysis.builds.contents import read_contents
    from analysis.builds.diff import diff_builds
    from analysis.formats.apk import as_one_file, read_build
    from analysis.reports.apk_diff import render_apk_diff_terminal

    packages, contents = [], []
    for path in (before, after):
        with TemporaryDirectory(prefix="pacegate-") as scratch:
            file = as_one_file([path], Path(scratch, "build.apks")) or path
            packages.append(read_build(file, str(path)).package)
            contents.append(read_contents(file, str(path)))
    if packages[0] != packages[1]:
        print_warning("These are different apps: {} and {}.".format(*packages))
    diff = diff_builds(*contents)
    if as_json:
        print_json(diff.model_dump(mode="json"))
    else:
        stdout.print(render_apk_diff_terminal(diff))
