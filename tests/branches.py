"""Feeds a project's history through the API, one imported commit at a time."""

import random

from django.utils import timezone

from scheduler.tasks.sweep import sweep


class Branch:
    def __init__(self, ci, name="main", scenario="open_chat", metric="duration"):
        self.ci, self.name, self.names = ci, name, f'"{scenario}",{metric}'
        self.random = random.Random(5)
        self.count, self.level = 0, 200
        self.suite = None

    def samples(self, level, cov=0.004, count=10):
        values = [level * (1 + cov * (-1) ** i + self.random.gauss(0, 0.002)) for i in range(count)]
        rows = "".join(f"{self.names},{value},ms\n" for value in values)
        return "samples.csv", f"scenario,metric,value,unit\n{rows}".encode()

    def send(self, before=200, after=200, cov=0.004, count=10, **fields):
        sides = {
            "before": self.samples(before, cov, count),
            "after": self.samples(after, cov, count),
        }
        suite = ("pacegate.toml", self.suite.encode()) if self.suite else None
        response = self.ci.send_form("comparisons/", suite=suite, **sides | fields)
        assert response.status_code == 201, response.text
        return response.json()

    def grow(self, levels, **noise):
        """Commits are named c1, c2 and so on, and the sweep runs after each."""
        for level in levels:
            self.count += 1
            place = {"commit": f"c{self.count}", "base": f"c{self.count - 1}", "branch": self.name}
            self.send(self.level, level, **place, **noise)
            self.level = level
            sweep(timezone.now())

    def scenario(self):
        (scenario,) = self.ci.get("scenarios/").json()["results"]
        return scenario

    def series(self):
        return self.scenario()["series"][0]

    def history(self, **choice):
        return self.ci.get(f"scenarios/{self.scenario()['id']}/history/", params=choice).json()

    def commits(self, **choice):
        return [point["commit"] for point in self.history(**choice)["points"]]

    def alerts(self, *keys):
        alerts = self.ci.get("alerts/").json()["results"]
        return [tuple(alert[key] for key in keys) for alert in reversed(alerts)]
