"""Walks a lab's data, and holds every page, the API, the CSV and the comment to each job's result.

Run it as a module, with `PACEGATE_HOME` set. It prints what it checked, and each disagreement.
"""

import csv
import json
import os
import re
from collections import Counter
from functools import cache
from html import unescape

import django

from tests.reports import element, report_in, words


class Walk:
    def __init__(self):
        from django.contrib.auth.models import User
        from django.test import Client

        from analysis.models import Project
        from web.accounts.tokens import issue_project_token

        self.project = Project.objects.get()
        self.home = f"/projects/{self.project.name}/"
        token = issue_project_token(self.project.name)
        self.pipeline = Client(headers={"Authorization": f"Bearer {token}"})
        self.browser = Client()
        self.browser.force_login(User.objects.filter(is_superuser=True).first())
        self.page, self.api = cache(self._page), cache(self._api)
        self.checked, self.disagreements = Counter(), []

    def _page(self, path):
        reply = self.browser.get(path)
        assert reply.status_code == 200, path
        return reply.text

    def _api(self, route):
        reply = self.pipeline.get(route if "://" in route else f"/api/v1/{route}")
        assert reply.status_code == 200, route
        return reply.json() if "json" in reply["Content-Type"] else reply.getvalue().decode()

    def listed(self, route):
        while route:
            yield from self.api(route)["results"]
            route = self.api(route)["next"]

    def same(self, kind, subject, found, expected):
        self.checked[kind] += 1
        if found != expected:
            self.disagreements.append(f"{kind}, {subject}: {found!r:.400} is not {expected!r:.400}")

    def has(self, kind, subject, text, *parts):
        self.same(f"{kind}", subject, [part for part in parts if part not in text], [])

    def result_of(self, job):
        from analysis.stats.comparison import Comparison

        return Comparison.model_validate(self.api(f"jobs/{job}/")["comparison"])

    def check_job(self, job):
        from analysis.reports import wording

        result = self.result_of(job)
        headline, *rows = report_in(self.page(f"/jobs/{job}/"))
        self.same(
            "job's page",
            job,
            (headline.split()[0], len(rows)),
            (result.verdict, len(result.metrics)),
        )
        for it in result.metrics:
            (row,) = (
                row
                for row in rows
                if re.match(rf"{re.escape(f'{it.scenario} {it.metric}')} -?\d", row)
            )
            self.has(
                "job's page", job, row, wording.median(it.after or it.before, it), *figures(it)
            )

    def check_commit(self, listed):
        commit = listed["commit"]
        detail, page = self.api(f"commits/{commit}/"), self.page(f"{self.home}commits/{commit}/")
        self.same("list of commits", commit, listed, {key: detail[key] for key in listed})
        row = element(self.page(f"{self.home}?q={commit}"), "li", f'id="commit-{commit}"')
        if not detail["results"]:
            self.has("project's page", commit, words(row), "Stored")
            return
        deciding = detail["results"][0]
        job = self.api(f"jobs/{deciding['job']}/")
        for key in ("verdict", "blocks", "comparison"):
            self.same("commit's API", commit, detail[key], job[key])
        sentence = " ".join(job["comparison"]["sentence"].split())
        self.has("project's page", commit, words(row), deciding["outcome"].capitalize(), sentence)
        self.same(
            "commit's page", commit, report_in(page), report_in(self.page(f"/jobs/{job['id']}/"))
        )
        self.check_comment(commit, detail["results"])

    def check_comment(self, commit, results):
        from analysis.reports import wording
        from scheduler.outbox.comments import render_comment
        from scheduler.outbox.commit_state import check_of

        comment = render_comment(check_of(self.project.revisions.get(commit=commit)))
        comment = unescape(comment).replace("\\", "").replace("\u200b", "")
        outcome = results[0]["outcome"].replace("inconclusive", "no verdict")
        self.has("comment", commit, comment, f"{self.project.name}: {outcome}\n")
        parts = re.split(r"\[Open the full report\]\(\S*/jobs/(\d+)/\)", comment)
        self.same("comment", commit, parts[1::2], [str(it["job"]) for it in results])
        for text, job in zip(parts[::2], parts[1::2], strict=False):
            metrics = {(it.scenario, it.metric): it for it in self.result_of(job).metrics}
            for row in re.findall(r"^\| (?!Verdict).*", text, re.MULTILINE):
                _, scenario, metric, *medians = row.strip("| ").split(" | ")[:5]
                it = metrics[scenario, metric]
                self.same(
                    "comment's rows",
                    commit,
                    medians,
                    [wording.median(side, it) for side in (it.before, it.after)],
                )
                self.has("comment's rows", commit, row, *figures(it))

    def check_pair(self, before, after, jobs):
        """`jobs` measured it, and the first is the one whose answer counts."""
        pair, links = f"{before} → {after}", [f'href="/jobs/{job}/"' for job in jobs[:1]]
        compared = self.page(f"{self.home}compare/?before={before}&after={after}")
        self.same("Compare", pair, report_in(compared), report_in(self.page(f"/jobs/{jobs[0]}/")))
        self.has("Compare", pair, compared, *links)
        explained = self.api(f"jobs/{jobs[0]}/explanation/")
        diff = self.api(f"commits/{after}/diff/?base={before}")
        for key in ("summary", "scenarios"):
            self.same("diff's API", pair, diff[key], explained[key])
        flows = self.page(f"{self.home}commits/{after}/flows/?base={before}")
        self.has("Flows", pair, flows, *links)
        self.same("Flows", pair, views_in(flows), views_in(self.page(f"/jobs/{jobs[0]}/")))
        self.has("commit's jobs", pair, self.page(f"{self.home}commits/{after}/"), *links)

    def check_bisection(self, bisection):
        from analysis.reports.wording import percent

        for culprit in bisection["conclusion"]["confirmed"]:
            step = [it for it in bisection["steps"] if it["after"] == culprit][-1]
            banner = element(self.page(f"{self.home}commits/{culprit}/"), "p", 'class="problem"')
            self.has(
                "culprit", culprit, banner, percent(step["change_pct"]), f"/jobs/{step['job']}/"
            )

    def check_series(self, scenario, series):
        from analysis.models import Point
        from analysis.reports.wording import percent, quantity

        def row_of(comparison):
            metrics = self.result_of(self.project.jobs.get(comparison=comparison).pk).metrics
            return next(it for it in metrics if (it.scenario, it.metric) == names)

        names, choice = (scenario["name"], series["metric"]), f"?series={series['id']}"
        history = self.api(f"scenarios/{scenario['id']}/history/{choice}")
        for point in history["points"] + history["rollouts"]:
            it = row_of(point["comparison"])
            expected = [it.before and it.before.median, it.after.median, it.change_pct, it.verdict]
            found = [point[key] for key in ("before", "value", "change_pct", "verdict")]
            self.same("history's API", names, found, expected)
        rows = csv.DictReader(self.api(f"scenarios/{scenario['id']}/csv/{choice}").splitlines())
        found = [(row["commit"], float(row["value"])) for row in rows]
        self.same("CSV", names, found, [(it["commit"], it["value"]) for it in history["points"]])
        page = self.page(f"/scenarios/{scenario['id']}/{choice}")
        counted = {it["comparison"] for it in history["points"]}
        for point in Point.objects.filter(pk__in=re.findall(r'id="point-(\d+)"', page)):
            it = row_of(point.comparison_id)
            row = words(element(page, "li", f'id="point-{point.pk}"'))
            change = [] if it.change_pct is None else [percent(it.change_pct)]
            parts = it.verdict.capitalize(), quantity(it.after.median, it.unit), *change
            self.has("scenario's rows", names, row, *parts)
            if not point.flag:
                is_earlier = point.comparison_id not in counted
                self.same("scenario's rows", names, "Earlier run" in row, is_earlier)

    def measured_pairs(self):
        """Returns each pair's jobs: those that judged the commit first, and the newest first."""
        pairs = {}
        for job in self.project.jobs.filter(flag="").exclude(kind="aa").order_by("-id"):
            pair = (job.base, job.revision.commit) if job.revision else tuple(job.commits)
            pairs.setdefault(pair, []).append((job.revision is None, job.pk))
        return {
            pair: [pk for _, pk in sorted(jobs, key=lambda it: it[0])]
            for pair, jobs in pairs.items()
        }

    def check_all(self):
        for job in self.listed("jobs/"):
            self.check_job(job["id"])
        for commit in self.listed("commits/"):
            self.check_commit(commit)
        for pair, jobs in self.measured_pairs().items():
            self.check_pair(*pair, jobs)
        for bisection in self.listed("bisections/"):
            self.check_bisection(self.api(f"bisections/{bisection['id']}/"))
        for scenario in self.listed("scenarios/"):
            for series in scenario["series"]:
                self.check_series(scenario, series)


def figures(metric):
    from analysis.reports import wording

    return metric.verdict, wording.change(metric), wording.interval(metric).removeprefix("-")


def views_in(html):
    """Returns the heading of each of an explanation's views, which holds its finding."""
    return re.findall(r'<details class="pg-view"[^>]*>\s*<summary>(.*?)</summary>', html)


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "lab.settings"
    django.setup()
    walk = Walk()
    walk.check_all()
    print(json.dumps({"checked": walk.checked, "disagreements": walk.disagreements}, indent=1))
