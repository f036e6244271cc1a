"""The options that `run` and `submit` share."""

from collections.abc import Sequence
from dataclasses import dataclass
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
    typer.Option("--suite", metavar="FILE", help="What to measure. By default, ./pacegate.toml."),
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


@dataclass(frozen=True)
class JobOptions:
    """The options as they were typed."""

    before: Sequence[Path] | None = None
    after: Sequence[Path] | None = None
    tests: Path | None = None
    before_tests: Path | None = None
    after_tests: Path | None = None
    suite: Path | None = None
    flag: str | None = None
    rule: Rule | None = None
    allow: Sequence[Allow] | None = None
    aa: bool = False
    before_mapping: Path | None = None
    after_mapping: Path | None = None
    store: bool = False

    @property
    def shares_tests(self) -> bool:
        """Whether one file is the test APK of both sides. Two with the same bytes are not one."""
        before, after = self.before_tests or self.tests, self.after_tests or self.tests
        return bool(before and after and before.resolve() == after.resolve())

    @property
    def wants_aa_check(self) -> bool:
        """Nobody names one file as both sides by accident, as a pipeline might build it twice."""
        return self.aa or (self.flag is None and self.before == self.after)
