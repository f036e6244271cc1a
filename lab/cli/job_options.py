"""The options that `run` and `submit` share."""

from pathlib import Path
from typing import Annotated

import typer

from analysis.stats.policy import Rule
from devices.protocol.messages import Allow

_SPLITS = "For split APKs, repeat the option or name their folder."
BeforeOption = Annotated[
    list[Path] | None,
    typer.Option("--before", metavar="APK", help=f"The build to compare with. {_SPLITS}"),
]
AfterOption = Annotated[
    list[Path] | None,
    typer.Option("--after", metavar="APK", help=f"The build to judge. {_SPLITS}"),
]
TestsOption = Annotated[
    Path | None,
    typer.Option("--tests", metavar="APK", help="The test APK, whose tests are measured too."),
]
BeforeTestsOption = Annotated[
    Path | None, typer.Option("--before-tests", metavar="APK", help="A test APK for before alone.")
]
AfterTestsOption = Annotated[
    Path | None, typer.Option("--after-tests", metavar="APK", help="A test APK for after alone.")
]
BeforeMappingOption = Annotated[
    Path | None, typer.Option("--before-mapping", metavar="FILE", help="Before's R8 mapping.txt.")
]
AfterMappingOption = Annotated[
    Path | None, typer.Option("--after-mapping", metavar="FILE", help="After's R8 mapping.txt.")
]
SuiteOption = Annotated[
    Path | None,
    typer.Option(
        "--suite",
        "--journey",
        metavar="FILE",
        help="What to measure: a suite, or one Maestro flow. By default, ./pacegate.toml.",
    ),
]
FlagOption = Annotated[
    str | None,
    typer.Option("--flag", metavar="NAME", help="Compare one build with this flag off and on."),
]
RuleOption = Annotated[Rule | None, typer.Option("--rule", help="Overrides the suite's rule.")]
AaOption = Annotated[
    bool,
    typer.Option(
        "--aa", help="Measure even if the sides are identical. Naming one file twice implies it."
    ),
]
AllowOption = Annotated[
    list[Allow] | None,
    typer.Option(
        "--allow",
        help="Waive a check: measure a debuggable build, erase the app that is on the phone, set a "
        "flag whose name is not in the APK, or compare an unminified before with a minified after.",
    ),
]
