"""What any stored build was last seen to do, and how that differs from any other."""

from collections.abc import Iterable

from django.db.models import OuterRef, Q, QuerySet, Subquery

from analysis.commits.revisions import SHORTEST_PREFIX, spellings_of
from analysis.errors import BadInput
from analysis.explanations.build_diff import compare_builds
from analysis.explanations.explanation import Explanation, Observed
from analysis.models import Observation, Project, SampleSet, StoredSamples
from scheduler.models import Build, Job

_LONGEST_COMMIT = 100
_UNLIKE_PHONES = "Latency is not compared: the builds ran on different kinds of phone, or clocks."
_UNLIKE_SUITES = "The builds ran under different suites or mocks, which can look like a change."


class NoSuchBuild(BadInput):
    """Nothing is stored under the name that was given."""


def find_build(project: Project, name: str, package: str | None = None) -> Build:
    """Finds a build by its commit, a prefix that only that commit has, or its SHA-256."""
    name = name.replace("\0", "")

    def builds(ids: Iterable[int]) -> list[Build]:
        found = Build.objects.filter(pk__in=set(ids))
        return list(found.filter(Q(apk_json__package=package) if package else Q())[:2])

    # Asked apart, and the prefix as a range, so that an index serves each question.
    apps = project.commit_builds.values_list("app", flat=True)
    hashed = project.builds.filter(sha256=name.lower()).values_list("id", flat=True)
    found = builds([*hashed, *apps.filter(commit__in=spellings_of(name))])
    for prefix in spellings_of(name):
        if not found and len(prefix) >= SHORTEST_PREFIX:
            near = apps.filter(commit__range=(prefix, prefix.ljust(_LONGEST_COMMIT, "z")))
            found = builds(near.filter(commit__startswith=prefix))
    if not found:
        raise NoSuchBuild(
            f"{project} has no stored build for {name!r}. Give the hash of a commit that was "
            "submitted, or the SHA-256 of a build."
        )
    if len(found) > 1:
        raise BadInput(f"{name} names more than one stored build. Give the build's SHA-256.")
    return found[0]


def observed_of(build: Build) -> dict[str, Observed]:
    return _by_scenario(_latest(build))


def diff_builds(before: Build, after: Build) -> Explanation:
    """Compares two builds, ignoring fields as the suite of after's latest job says."""
    old, new = list(_latest(before)), list(_latest(after))
    jobs = Job.objects.filter(attempts__sample_set__in=[row.sample_set_id for row in new])
    job = jobs.order_by("id").last()
    ignore = job.work.suite.behaviour.ignore if job else ()
    sample_sets = [row.sample_set for row in old + new]
    are_alike = len(set(map(_pace, sample_sets))) <= 1
    found = compare_builds(_by_scenario(old), _by_scenario(new), ignore, with_latency=are_alike)
    warnings = [] if are_alike else [_UNLIKE_PHONES]
    warnings += [
        f"The build {build.sha256[:8]} has no flows yet. Submit a job that measures it."
        for build, rows in ((before, old), (after, new))
        if not rows
    ]
    if _suites_differ(old + new):
        warnings.append(_UNLIKE_SUITES)
    return found.model_copy(update={"warnings": tuple(warnings)})


def ran_on_virtual_phones(build: Build) -> bool:
    return _latest(build).filter(sample_set__conditions_json__virtual=True).exists()


def _latest(build: Build) -> QuerySet[Observation]:
    """Returns each scenario's latest observation in which no flag was forced."""
    seen = Observation.objects.filter(project=build.project_id, build=build.sha256, flags={})
    newest = seen.filter(scenario=OuterRef("scenario")).order_by("-sample_set", "-id")
    latest = seen.filter(id=Subquery(newest.values("id")[:1]))
    return latest.select_related("sample_set").order_by("scenario")


def _by_scenario(rows: Iterable[Observation]) -> dict[str, Observed]:
    return {row.scenario: row.observed for row in rows}


def _suites_differ(rows: list[Observation]) -> bool:
    observed = {(row.sample_set_id, row.scenario) for row in rows}
    blocks = StoredSamples.objects.filter(sample_set__in={row.sample_set_id for row in rows})
    found = blocks.values_list("sample_set", "metric__scenario__name", "suite_fingerprint")
    used = {(name, suite) for pk, name, suite in found.distinct() if (pk, name) in observed}
    return len(used) > len({name for name, _ in used})


def _pace(sample_set: SampleSet) -> tuple[object, ...]:
    conditions = sample_set.conditions_json or {}
    kind = map(conditions.get, ("model", "android", "virtual", "compilation"))
    return *kind, *sample_set.stabilisation
