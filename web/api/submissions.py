"""The forms in which a pipeline names a commit, and sends its builds and suite."""

import re
from typing import Any

from django.core.files.uploadedfile import TemporaryUploadedFile
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from analysis.commits.revisions import CommitInfo, lowered_hashes
from analysis.commits.sources import MOST_ANCESTORS, GitFacts
from analysis.models import Project
from analysis.stats.policy import Rule
from devices.inventory.labels import checked_labels
from devices.protocol.messages import Allow
from devices.suite.reader import parse_suite
from devices.suite.schema import Suite
from scheduler.jobs.spec import LONGEST_SKIP_REASON, JobSpec, Warn
from scheduler.models import Priority
from web.api.common.forms import Form, file_field
from web.api.common.uploads import Stage, in_memory

_LONGEST_ANCESTRY = 1000
_MOST_LABELS = 20
_LONGEST_TIMEOUT_S = 30 * 24 * 3600
_CAPTION_CHARS = 255


@extend_schema_field(OpenApiTypes.BINARY)
class BuildField(serializers.Field[TemporaryUploadedFile | str, object, str, object]):
    def __init__(self, what: str) -> None:
        help_text = f"{what} A file, or the SHA-256 of a build that the project has stored."
        super().__init__(required=False, help_text=help_text)

    def to_internal_value(self, data: object) -> TemporaryUploadedFile | str:
        if isinstance(data, TemporaryUploadedFile):
            return data
        if isinstance(data, str) and re.fullmatch("[0-9a-f]{64}", data.lower()):
            return data.lower()
        raise serializers.ValidationError(
            "This is neither a file nor a SHA-256. With curl, write @ before the path."
        )


def _allow_field() -> serializers.ListField:
    checks = serializers.ChoiceField([check.value for check in Allow])
    return serializers.ListField(child=checks, default=list, help_text="Checks to waive.")


def _flows_field() -> serializers.FileField:
    return file_field(
        "A zip of the suite's Maestro flows and their sub-flows, with the paths that they have "
        "from the suite's folder.",
        required=False,
    )


def _timeout_field(help_text: str) -> serializers.IntegerField:
    return serializers.IntegerField(
        required=False, min_value=1, max_value=_LONGEST_TIMEOUT_S, help_text=help_text
    )


class CommitForm(Form):
    project = serializers.CharField(required=False, help_text="By default, the token's.")
    commit = serializers.CharField(required=False, help_text="The commit of `after`.")
    base = serializers.CharField(required=False, help_text="The commit of `before`.")
    branch = serializers.CharField(required=False, max_length=255)
    pr = serializers.IntegerField(
        required=False, min_value=1, max_value=2**31 - 1, help_text="The pull request's number."
    )
    author = serializers.CharField(required=False, help_text="The commit's author, to show.")
    title = serializers.CharField(required=False, help_text="The first line of its message.")
    ancestry = serializers.ListField(
        child=serializers.CharField(allow_blank=True),
        default=list,
        help_text="The first-parent chain from `commit` back to `base`, newest first, "
        "with spaces or commas between.",
    )

    def validate_ancestry(self, texts: list[str]) -> list[str]:
        commits = " ".join(texts).replace(",", " ").split()
        if len(commits) > _LONGEST_ANCESTRY:
            raise serializers.ValidationError(f"Send the newest {_LONGEST_ANCESTRY} at most.")
        return commits

    def validate_title(self, text: str) -> str:
        """Cuts it to one short line, since a wordy commit message must not fail a pipeline."""
        return text.partition("\n")[0].strip()[:_CAPTION_CHARS]

    validate_author = validate_title

    def lower_hashes(self, project: Project) -> None:
        """Spells the checked hashes as git does, so that capitals make no second commit."""
        data = self.validated_data
        single = [it for it in ("commit", "base") if it in data]
        chains = [it for it in ("ancestry", "ancestors", "base_ancestry") if it in data]
        names = [*(data[it] for it in single), *(name for it in chains for name in data[it])]
        lowered = lowered_hashes(project, names)
        data.update({it: lowered.get(data[it], data[it]) for it in single})
        data.update({it: [lowered.get(name, name) for name in data[it]] for it in chains})

    def change(self) -> CommitInfo:
        data = self.checked()
        names = {it: data.get(it, "") for it in ("commit", "base", "branch", "author", "title")}
        return CommitInfo(**names, pull_request=data.get("pr"), ancestry=tuple(data["ancestry"]))


class SuiteForm(CommitForm):
    suite = file_field("A pacegate.toml.", required=False)

    def spec(self, stage: Stage) -> JobSpec:
        def staged(value: Any) -> Any:
            if isinstance(value, list):
                return tuple(map(staged, value))
            return stage(value) if isinstance(value, TemporaryUploadedFile) else value

        data = {name: staged(value) for name, value in self.checked().items()}
        labels = tuple(sorted(checked_labels(list(filter(None, data.pop("label", ()))))))
        data["allow"], data["flag"] = tuple(map(Allow, data["allow"])), data.get("flag") or None
        return JobSpec(**data, labels=labels)


class ComparingForm(SuiteForm):
    rule = serializers.ChoiceField(
        [rule.value for rule in Rule], required=False, help_text="Overrides the suite's."
    )

    def validate_rule(self, rule: str) -> Rule:
        return Rule(rule)

    @property
    def suite_name(self) -> str:
        data = self.checked()
        return str(data["suite"].name) if "suite" in data else ""

    def read_suite(self, warn: Warn) -> Suite:
        data, suite = self.checked(), Suite()
        if "suite" in data:
            name, content = in_memory(data["suite"])
            suite = parse_suite(content, name, warn)
        return suite.overridden(None, data.get("rule"))


@extend_schema_field(OpenApiTypes.STR)
class GitField(serializers.Field[GitFacts, object, str, object]):
    def __init__(self) -> None:
        help_text = (
            "JSON that `submit` makes of git's trees and diffs. By it, an acceptance follows its "
            "change through a squash or a rebase."
        )
        super().__init__(required=False, help_text=help_text)

    def to_internal_value(self, data: object) -> GitFacts:
        try:
            return GitFacts.model_validate_json(str(data))
        except ValueError:
            raise serializers.ValidationError(
                "This is not what `submit` sends. Leave it out."
            ) from None


class ChangeForm(ComparingForm):
    merge_queue = serializers.BooleanField(
        default=False, help_text="`commit` is the entry of `pr` in a merge queue or train."
    )
    git = GitField()


class JobForm(ChangeForm):
    before = BuildField("The build to compare with; by default, that of `base`.")
    after = BuildField("The build to judge; by default, that of `commit`.")
    tests = BuildField("The test APK of both sides.")
    before_tests = BuildField("A test APK for before alone.")
    after_tests = BuildField("A test APK for after alone.")
    before_mapping = file_field("Before's R8 mapping.txt, to store with it.", required=False)
    after_mapping = file_field("After's R8 mapping.txt, to store with it.", required=False)
    flows = _flows_field()
    mocks = serializers.ListField(
        child=file_field("A HAR file, WireMock mappings, or a zip of a folder of them."),
        default=list,
    )
    flag = serializers.CharField(
        default="", max_length=200, help_text="Compares one build with this flag off and on."
    )
    aa = serializers.BooleanField(default=False, help_text="Measures even identical sides.")
    allow = _allow_field()
    ancestors = serializers.ListField(
        child=serializers.CharField(allow_blank=True),
        default=list,
        help_text="The first-parent chain back from `base`, as in `ancestry`. If `base` has no "
        "stored build, the nearest of these that has one stands in.",
    )
    base_wait_s = serializers.IntegerField(
        required=False,
        min_value=0,
        max_value=_LONGEST_TIMEOUT_S,
        help_text="How long a pull request may wait for the build of `base`.",
    )
    skip = serializers.CharField(
        required=False,
        max_length=LONGEST_SKIP_REASON,
        help_text="Passes `commit` unmeasured, for this reason, unless the project forbids that.",
    )
    serial = serializers.CharField(default="", max_length=200, help_text="Only this phone.")
    pool = serializers.CharField(default="", max_length=200, help_text="Only this pool.")
    priority = serializers.ChoiceField(
        Priority.labels, required=False, help_text="By default, it follows from `pr`."
    )
    queue_timeout_s = _timeout_field("How long it may wait for a phone.")
    run_timeout_s = _timeout_field("How long it may keep one phone.")

    def validate_ancestors(self, texts: list[str]) -> list[str]:
        commits = self.validate_ancestry(texts)
        CommitInfo(ancestry=tuple(commits))
        return commits[:MOST_ANCESTORS]

    def get_fields(self) -> dict[str, Any]:
        # `label` and `root` are also attributes of every serializer, so they are added here.
        labels = serializers.ListField(
            child=serializers.CharField(allow_blank=True),
            default=list,
            max_length=_MOST_LABELS,
            help_text="Only a phone that has all of these labels.",
        )
        root = serializers.BooleanField(default=False, help_text="Only a rooted phone.")
        return super().get_fields() | {"label": labels, "root": root}


class BuildForm(SuiteForm):
    after = BuildField("The commit's build.")
    tests = BuildField("Its test APK.")
    after_mapping = file_field("Its R8 mapping.txt.", required=False)
    flows = _flows_field()
    mocks = serializers.ListField(
        child=file_field("The suite's mocks, if it has nightly scenarios."), default=list
    )
    git = GitField()
    allow = _allow_field()
