import pytest

from analysis.fingerprints import sha256_of


def store(ci, folder, commit, **fields):
    return ci.send_form("builds/", after=folder / "app.apk", commit=commit, **fields)


def test_before_defaults_to_the_build_and_tests_of_base(ci, agent, apps, rig):
    newer = rig.app(min_sdk=27)
    assert store(ci, apps / "good", "a" * 40, tests=apps / "good/tests.apk").status_code == 201
    assert ci.get("jobs/").json()["results"] == []
    ci.submit(before=None, after=newer / "app.apk", tests=newer / "tests.apk", base="a" * 7)
    work = agent.take().work
    assert work.before.build == sha256_of(apps / "good/app.apk")
    assert work.before.tests == sha256_of(apps / "good/tests.apk") != work.after.tests


def test_two_releases_are_compared_by_name_alone(ci):
    first = ci.submit(commit="v2.0", base="v1.0")
    again = ci.submit(before=None, after=None, commit="v2.0", base="v1.0")
    assert (again["before"], again["after"]) == (first["before"], first["after"])


def test_a_base_with_no_build_of_this_app_in_this_project_is_refused(ci, pipeline_of, apps):
    store(ci, apps / "other", "v1.0")
    store(pipeline_of("mail"), apps / "good", "v1.0")
    refusal = ci.offer(before=None, commit="v2.0", base="v1.0")
    assert refusal.status_code == 400
    assert "--store --after APK --commit v1.0" in refusal.json()["detail"]
    assert ci.get("commits/v2.0/").status_code == 404


def test_neither_a_trial_merge_nor_a_before_replaces_a_commits_own_build(ci, apps):
    own = store(ci, apps / "future", "v1.0").json()
    ci.submit(commit="v1.0", pr=3)
    ci.submit(commit="v2.0", base="v1.0")
    assert ci.get("builds/", params={"commit": "v1.0"}).json()["results"] == [own]


@pytest.mark.parametrize(
    ("app", "commit", "words"), [("good", None, "`commit`"), ("debuggable", "v1", "is debuggable")]
)
def test_a_build_that_would_be_of_no_use_is_not_stored(ci, apps, app, commit, words):
    assert words in store(ci, apps / app, commit).json()["detail"]
    assert ci.get("builds/").json()["results"] == []
