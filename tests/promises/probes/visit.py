"""Opens the home that PACEGATE_HOME names, as of a given moment, and writes what it answers.

Run as `visit.py VISIT.json ANSWERS.json`. A visit has the tokens, the moment and the addresses.
"""

import json
import sys
from datetime import datetime
from pathlib import Path

from django.utils import timezone

try:
    from lab.server.startup import start_django
except ImportError:  # A checkout of 0.1 or 0.2.
    from lab.startup import start_django


def answers(visit):
    from django.contrib.auth.models import User
    from django.test import Client

    pipeline, agent = (Client(headers={"Authorization": f"Bearer {it}"}) for it in visit["tokens"])
    person = Client(raise_request_exception=False)
    person.force_login(User.objects.get(username="dev-1"))
    found = {
        "api": {path: _answer(pipeline.get(f"/api/v1/{path}")) for path in visit["api"]},
        "pages": {path: person.get(path, follow=True).status_code for path in visit["pages"]},
    }
    # Last, since it takes the job that was left in the queue.
    orders = agent.post("/api/v1/agent/poll/", visit["poll"], "application/json")
    return found | {"orders": _answer(orders)}


def _answer(response):
    if response["Content-Type"] == "application/json":
        return {"status": response.status_code, "body": json.loads(response.getvalue())}
    return {"status": response.status_code, "type": response["Content-Type"]}


def main(visit_path, answers_path):
    visit = json.loads(Path(visit_path).read_text(encoding="utf-8"))
    timezone.now = lambda: datetime.fromisoformat(visit["at"])
    start_django()
    Path(answers_path).write_text(json.dumps(answers(visit)), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
