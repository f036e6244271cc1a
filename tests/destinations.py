"""Forges, chat services and a webhook receiver on loopback, each strict about its service's rules.

The rules are those that the outbox's comments cite. None of this has met the real service.
"""

import base64
import hmac
import json
import re
import threading
from dataclasses import dataclass, field
from datetime import timedelta
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl

from django.utils import timezone

TOKEN = "tok-0123456789abcdef"
HOOK_PATH = "/services/T01/B02/hush0123456789"
SIGNING_SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()
BOT, SOMEONE = 7, 8
LOST = "lost"
"""In place of a reply: the request takes effect, and the connection is closed."""


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: Message
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Reply:
    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)


class Clock:
    """The real time, plus what a test has skipped."""

    def __init__(self):
        self.skipped = timedelta()

    def __call__(self):
        return timezone.now() + self.skipped


class _Handler(BaseHTTPRequestHandler):
    def serve(self):
        path, _, query = self.path.partition("?")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, path, dict(parse_qsl(query)), self.headers, body)
        reply = self.server.service.handle(request)
        if reply is LOST:
            return
        is_text = isinstance(reply.body, str)
        content = (reply.body if is_text else json.dumps(reply.body)).encode()
        self.send_response(reply.status)
        self.send_header("Content-Type", "text/html" if is_text else "application/json")
        for name, value in (reply.headers | {"Content-Length": len(content)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = serve  # noqa: N815

    def log_message(self, *_):
        pass


class Service:
    secret = ""

    def __init__(self, clock):
        self.clock, self.requests, self.scripted = clock, [], []
        self.open = threading.Event()
        """While it is clear, requests hang."""
        self.open.set()
        self.asked = threading.Event()
        self.quota, self.resets_at, self.over_quota = None, None, 0
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.service = self
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.open.set()
        self._server.shutdown()
        self._server.server_close()

    def once(self, pattern, reply):
        """For the next request whose `METHOD path` has this pattern."""
        self.scripted.append((pattern, reply))

    def limit(self, quota, seconds):
        self.quota, self.resets_at = quota, int(self.clock().timestamp()) + seconds

    def handle(self, request):
        self.requests.append(request)
        self.asked.set()
        self.open.wait()
        for entry in self.scripted:
            if re.search(entry[0], f"{request.method} {request.path}"):
                self.scripted.remove(entry)
                if entry[1] is LOST:
                    self.answer(request)
                return entry[1]
        if self.quota is None or self.clock().timestamp() >= self.resets_at:
            return self.answer(request)
        if self.quota == 0:
            self.over_quota += 1
            return self.limited()
        self.quota -= 1
        return self.counted(self.answer(request))

    def counted(self, reply):
        return reply

    def limited(self):
        wait_s = self.resets_at - int(self.clock().timestamp())
        return Reply(429, "rate_limited", {"Retry-After": wait_s})


class Forge(Service):
    secret = TOKEN

    def __init__(self, clock):
        super().__init__(clock)
        self.token, self.ids = TOKEN, count(1)
        self.pushes = []
        """The commits of pull request 5, the only one."""
        self.statuses, self.comments = [], []

    def comment(self, body, author=SOMEONE):
        self.comments.append({"id": next(self.ids), "author": author, "body": body})
        return self.comments[-1]

    def delete(self, comment):
        self.comments.remove(comment)

    @property
    def ours(self):
        return [it for it in self.comments if it["author"] == BOT and not it.get("deleted")]

    def status(self, commit, name="pacegate/chat"):
        return [it for it in self.statuses if (it["commit"], it["name"]) == (commit, name)][-1]

    def answer(self, request):
        if refusal := self.refusal(request):
            return refusal
        if request.body and request.headers["Content-Type"] != "application/json":
            return Reply(415)
        for pattern, handler in self.routes().items():
            if match := re.fullmatch(pattern, f"{request.method} {request.path}"):
                return handler(request, *match.groups())
        return Reply(404, {"message": "Not Found"})

    def write(self, body, comment_id=None):
        if len(body) > self.most_chars:
            return Reply(422, {"message": "Body is too long"})
        if comment_id is None:
            return Reply(201, {"id": self.comment(body, BOT)["id"]})
        found = next((it for it in self.comments if it["id"] == int(comment_id)), None)
        if found is None or found["author"] != BOT:
            return Reply(403 if found else 404, {"message": "Not yours"})
        found["body"] = body
        return Reply(200, {"id": found["id"]})

    def page(self, request, comments, default_size):
        size = min(int(request.query.get("per_page", default_size)), 100)
        number = int(request.query.get("page", 1))
        following = number + 1 if len(comments) > number * size else ""
        return comments[(number - 1) * size : number * size], following, size

    def record(self, commit, name, state, description, url, **more):
        self.statuses.append(
            {"commit": commit, "name": name, "state": state, "text": description, "url": url} | more
        )
        return Reply(201, {})


class GitHub(Forge):
    kind, most_chars = "github", 65_536
    PENDING, GREEN, RED, UNDECIDED = "pending", "success", "failure", "error"

    @property
    def url(self):
        return f"{self.origin}/acme/chat"

    def refusal(self, request):
        if not request.headers["User-Agent"]:
            return Reply(403, "Please make sure your request has a User-Agent header")
        if request.headers["Authorization"] != f"Bearer {self.token}":
            return Reply(401, {"message": "Bad credentials"})
        return None

    def counted(self, reply):
        reply.headers |= {"X-RateLimit-Remaining": self.quota, "X-RateLimit-Reset": self.resets_at}
        return reply

    def limited(self):
        return self.counted(Reply(403, {"message": "API rate limit exceeded"}))

    def routes(self):
        repo = "/api/v3/(?:repos/acme/chat|repositories/1)"
        return {
            "GET /api/v3/user": lambda _: Reply(200, {"id": BOT, "login": "release-bot"}),
            f"GET {repo}": lambda _: Reply(200, {"permissions": {"push": True}}),
            f"GET {repo}/pulls/5": lambda _: Reply(200, {"head": {"sha": self.pushes[-1]}}),
            rf"POST {repo}/statuses/(\w+)": self.set_status,
            f"GET {repo}/issues/5/comments": self.list_comments,
            f"POST {repo}/issues/5/comments": lambda it: self.write(it.json["body"]),
            rf"PATCH {repo}/issues/comments/(\d+)": lambda it, pk: self.write(it.json["body"], pk),
        }

    def set_status(self, request, commit):
        sent = request.json
        text = sent["description"]
        if commit not in self.pushes:
            return Reply(422, {"message": f"No commit found for SHA: {commit}"})
        is_state = sent["state"] in ("error", "failure", "pending", "success")
        if not is_state or len(text) > 140 or max(text) > "\uffff":
            return Reply(422, {"message": "Validation Failed"})
        return self.record(commit, sent["context"], sent["state"], text, sent["target_url"])

    def list_comments(self, request):
        found, following, size = self.page(request, self.comments, 30)
        url = f"{self.origin}/api/v3/repositories/1/issues/5/comments"
        link = {"Link": f'<{url}?per_page={size}&page={following}>; rel="next"'}
        shown = [{"id": it["id"], "user": {"id": it["author"]}, "body": it["body"]} for it in found]
        return Reply(200, shown, link if following else {})


class GitLab(Forge):
    kind, most_chars = "gitlab", 1_000_000
    PENDING, GREEN, RED, UNDECIDED = "pending", "success", "failed", "failed"

    def __init__(self, clock):
        super().__init__(clock)
        self.pipelines, self.parents = [], {}

    def pipeline(self, commit, ref="refs/merge-requests/5/head", source="merge_request_event"):
        self.pipelines.append({"id": next(self.ids), "sha": commit, "ref": ref, "source": source})
        return self.pipelines[-1]

    def merged_results_pipeline(self, commit):
        merge = f"{next(self.ids):040x}"
        self.parents[merge] = ["0" * 40, commit]
        return self.pipeline(merge, "refs/merge-requests/5/merge")

    def states_in(self, pipeline):
        return [it["state"] for it in self.statuses if it["pipeline"] == pipeline["id"]]

    @property
    def url(self):
        return f"{self.origin}/acme/mobile/chat"

    def refusal(self, request):
        is_known = request.headers["PRIVATE-TOKEN"] == self.token
        return None if is_known else Reply(401, {"message": "401 Unauthorized"})

    def counted(self, reply):
        reply.headers |= {"RateLimit-Remaining": self.quota, "RateLimit-Reset": self.resets_at}
        return reply

    def routes(self):
        project = "/api/v4/projects/acme%2Fmobile%2Fchat"
        notes = f"{project}/merge_requests/5/notes"
        access = {"permissions": {"project_access": {"access_level": 30}, "group_access": None}}
        return {
            "GET /api/v4/user": lambda _: Reply(200, {"id": BOT, "username": "release-bot"}),
            f"GET {project}": lambda _: Reply(200, access),
            f"GET {project}/merge_requests/5": lambda _: Reply(200, {"sha": self.pushes[-1]}),
            f"GET {project}/merge_requests/5/pipelines": self.list_pipelines,
            rf"GET {project}/repository/commits/(\w+)": lambda _, commit: Reply(
                200, {"parent_ids": self.parents.get(commit, [])}
            ),
            rf"POST {project}/statuses/(\w+)": self.set_status,
            f"GET {notes}": self.list_notes,
            f"POST {notes}": lambda it: self.write(it.json["body"]),
            rf"PUT {notes}/(\d+)": lambda it, pk: self.write(it.json["body"], pk),
        }

    def set_status(self, request, commit):
        sent = request.json
        name, state, text = sent["name"], sent["state"], sent["description"]
        url = sent.get("target_url", "")
        if commit not in (*self.pushes, *self.parents):
            return Reply(404, {"message": "404 Commit Not Found"})
        if state not in ("pending", "running", "success", "failed", "canceled"):
            return Reply(400, {"error": "state does not have a valid value"})
        if max(len(text), len(url)) > 255:
            return Reply(400, {"message": {"description": ["is too long"]}})
        named = sent.get("pipeline_id")
        fitting = [it for it in self.pipelines if it["sha"] == commit and named in (None, it["id"])]
        if named and not fitting:
            return Reply(404, {"message": "404 Pipeline for pipeline_id, sha and ref Not Found"})
        pipeline = (fitting[-1] if fitting else self.pipeline(commit, "topic", "external"))["id"]
        same = [it for it in self.statuses if (it["pipeline"], it["name"]) == (pipeline, name)]
        if same and state == "pending" and (was := same[-1]["state"]) in ("pending", "running"):
            return Reply(400, {"message": f"Cannot transition status via :enqueue from :{was}"})
        return self.record(commit, name, state, text, url, pipeline=pipeline)

    def list_pipelines(self, request):
        def place(pipeline):
            return pipeline["source"] != "merge_request_event", -pipeline["id"]

        return Reply(200, self.page(request, sorted(self.pipelines, key=place), 20)[0])

    def list_notes(self, request):
        ordered = self.comments if request.query.get("sort") == "asc" else self.comments[::-1]
        found, following, _ = self.page(request, ordered, 20)
        shown = [it | {"author": {"id": it["author"]}} for it in found]
        return Reply(200, shown, {"X-Next-Page": following})


class Azure(Forge):
    kind, most_chars = "azure", 150_000
    PENDING, GREEN, RED, UNDECIDED = "pending", "succeeded", "failed", "error"

    @property
    def url(self):
        return f"{self.origin}/acme/Mobile%20Apps/_git/chat"

    def delete(self, comment):
        comment["deleted"] = True

    def refusal(self, request):
        basic = base64.b64encode(f":{self.token}".encode()).decode()
        if request.headers["Authorization"] != f"Basic {basic}":
            if request.headers["X-TFS-FedAuthRedirect"] == "Suppress":
                return Reply(401)
            return Reply(302, "Object moved", {"Location": "https://sign-in.invalid/_signin"})
        is_preview = re.search(r"pullRequests/\d+/statuses", request.path)
        version = "6.0-preview.1" if is_preview else "6.0"
        if "/git/" in request.path and request.query.get("api-version") != version:
            return Reply(400, {"message": f"This resource needs api-version {version}."})
        return None

    def routes(self):
        repo = "/acme/Mobile%20Apps/_apis/git/repositories/chat"
        pull = f"{repo}/pullRequests/5"
        user = {"authenticatedUser": {"id": BOT, "providerDisplayName": "release-bot"}}
        pushes = [
            {"id": number, "sourceRefCommit": {"commitId": commit}}
            for number, commit in enumerate(self.pushes, 1)
        ]
        return {
            "GET /acme/_apis/connectionData": lambda _: Reply(200, user),
            f"GET {repo}": lambda _: Reply(200, {"name": "chat"}),
            f"GET {pull}": lambda _: Reply(
                200, {"lastMergeSourceCommit": pushes[-1]["sourceRefCommit"]}
            ),
            f"GET {pull}/iterations": lambda _: Reply(200, {"value": pushes}),
            rf"POST {repo}/commits/(\w+)/statuses": self.set_status,
            f"POST {pull}/statuses": lambda it: self.set_status(
                it, f"iteration {it.json.get('iterationId')}"
            ),
            f"GET {pull}/threads": self.list_threads,
            f"POST {pull}/threads": self.add_thread,
            rf"PATCH {pull}/threads/(\d+)": self.set_thread_status,
            rf"PATCH {pull}/threads/(\d+)/comments/1": lambda it, pk: self.write(
                it.json["content"], pk
            ),
        }

    def set_status(self, request, commit):
        sent = request.json
        if sent["state"] not in ("pending", "succeeded", "failed", "error", "notApplicable"):
            return Reply(400, {"message": "Unknown state."})
        if commit not in self.pushes and not commit.startswith("iteration"):
            return Reply(404, {"message": "The commit does not exist."})
        name = "{genre}/{name}".format(**sent["context"])
        return self.record(commit, name, sent["state"], sent["description"], sent["targetUrl"])

    def list_threads(self, _):
        def thread(comment):
            text = {"isDeleted": True} if comment.get("deleted") else {"content": comment["body"]}
            first = {"id": 1, "author": {"id": comment["author"]}} | text
            return {"id": comment["id"], "comments": [first]}

        return Reply(200, {"value": list(map(thread, self.comments))})

    def add_thread(self, request):
        reply = self.write(request.json["comments"][0]["content"])
        return self.set_thread_status(request, reply.body["id"]) if reply.status == 201 else reply

    def set_thread_status(self, request, pk):
        if request.json["status"] not in ("active", "fixed", "wontFix", "closed", "byDesign"):
            return Reply(400, {"message": "Unknown status."})
        next(it for it in self.comments if it["id"] == int(pk))["status"] = request.json["status"]
        return Reply(200, {})


class Hook(Service):
    def __init__(self, clock):
        super().__init__(clock)
        self.url, self.taken = self.origin + HOOK_PATH, []

    def answer(self, request):
        if (request.method, request.path) != ("POST", HOOK_PATH):
            return Reply(404, f"Cannot {request.method} {request.path}")
        reply = self.judge(request)
        if reply.status < 300:
            self.taken.append(request.json)
        return reply


class Slack(Hook):
    kind = "slack"

    def judge(self, request):
        most = {"header": 150, "section": 3000}
        for block in request.json["blocks"]:
            if block["type"] in most and not 0 < len(block["text"]["text"]) <= most[block["type"]]:
                return Reply(400, "invalid_blocks")
        return Reply(200, "ok")


class Teams(Hook):
    kind = "teams"

    def judge(self, request):
        if len(request.body) > 28_000:
            return Reply(413)
        (attachment,) = request.json["attachments"]
        kinds = request.json["type"], attachment["contentType"], attachment["content"]["type"]
        is_card = kinds == ("message", "application/vnd.microsoft.card.adaptive", "AdaptiveCard")
        return Reply(202 if is_card else 400)


class Webhook(Hook):
    kind, secret = "webhook", SIGNING_SECRET

    def judge(self, request):
        message_id, sent_at = request.headers["webhook-id"], request.headers["webhook-timestamp"]
        key = base64.b64decode(self.secret.removeprefix("whsec_"))
        digest = hmac.digest(key, f"{message_id}.{sent_at}.".encode() + request.body, "sha256")
        is_signed = (
            request.headers["webhook-signature"] == f"v1,{base64.b64encode(digest).decode()}"
        )
        is_fresh = abs(self.clock().timestamp() - int(sent_at)) < 300
        return Reply(204 if is_signed and is_fresh else 401)
