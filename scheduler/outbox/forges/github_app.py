"""GitHub, signed in to as an app: its private key is exchanged for tokens that last an hour."""

import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from http import HTTPStatus
from urllib.parse import quote

import httpx
import jwt
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey

from analysis.errors import BadInput
from analysis.fingerprints import fingerprint
from scheduler.outbox.encryption import Credentials
from scheduler.outbox.errors import TryLater, Undeliverable
from scheduler.outbox.forges.forge import ForgeRepo
from scheduler.outbox.forges.github import GitHub
from scheduler.outbox.http_client import HttpSession, complaint, encoded

_APP_ID = re.compile(r"[0-9]{1,20}|Iv[0-9A-Za-z.]{8,40}")
_PERMISSIONS = {"statuses": "write", "pull_requests": "write"}
# GitHub advises dating a JWT a minute back, and refuses one that ends over ten minutes ahead.
_CLOCK_DRIFT = timedelta(minutes=1)
_JWT_LIFETIME = timedelta(minutes=8)
_RENEWAL_MARGIN = timedelta(minutes=5)
_FIXES: dict[int, str] = {
    HTTPStatus.UNAUTHORIZED: "Check the app's ID, that the key is still one of that app's, and "
    "this server's clock.",
    HTTPStatus.FORBIDDEN: "Check that the app's installation is not suspended.",
    HTTPStatus.NOT_FOUND: "Check the app's ID and the repository's URL, and install the app there.",
    HTTPStatus.UNPROCESSABLE_ENTITY: f"Give the app {GitHub.ACCESS}, and accept that in its "
    "installation. If the repository was renamed, set the destination again.",
}


@dataclass(frozen=True)
class _InstallationToken:
    token: str = field(repr=False)
    expires_at: datetime
    login: str
    """Of the app's bot user, which writes its comments."""


_tokens: dict[str, _InstallationToken] = {}
"""They stay in each process's memory, and so out of the database and its backups."""


def check_app(app_id: str, private_key: str) -> None:
    if not _APP_ID.fullmatch(app_id):
        raise BadInput("Give the App ID or the Client ID, as the app's settings page shows it.")
    try:
        key = serialization.load_pem_private_key(private_key.encode(), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, RSAPrivateKey):
        raise BadInput(
            "A GitHub App needs its private key: the whole of the .pem file that the app's "
            "settings page generates, and not its client secret."
        )


class GitHubApp(GitHub):
    def __init__(self, session: HttpSession, repository: ForgeRepo, app: Credentials) -> None:
        super().__init__(session, repository, token="")
        self._app = app
        self._cache_key = fingerprint(app.url, app.app_id, app.secret)

    def account(self) -> tuple[object, str]:
        # GET /user refuses an installation's token.
        login = self._installation_token().login
        user = self.call("GET", self.repository.api.join(f"users/{quote(login)}"))
        return user["id"], user["login"]

    def check_access(self) -> None:
        """Asks for a new token, which GitHub refuses unless the app has both permissions."""
        _tokens.pop(self._cache_key, None)
        self.call("GET", self.url())

    def send(self, method: str, url: httpx.URL, body: bytes) -> httpx.Response:
        for _ in range(2):
            self.token = self._installation_token().token
            reply = super().send(method, url, body)
            if reply.status_code != HTTPStatus.UNAUTHORIZED:
                return reply
            _tokens.pop(self._cache_key, None)  # It was revoked before its time.
        # A new token can take a few seconds to reach all of GitHub's servers.
        raise TryLater("GitHub refused the token that it had just given the app.")

    def _installation_token(self) -> _InstallationToken:
        known = _tokens.get(self._cache_key)
        if known is None or known.expires_at - _RENEWAL_MARGIN <= self.session.clock():
            known = _tokens[self._cache_key] = self._new_token()
        return known

    def _new_token(self) -> _InstallationToken:
        """Gets a token that can do no more than Pacegate needs, in this repository alone."""
        installation = self._as_app("GET", self.url("installation")).json()
        url = self.repository.api.join(f"app/installations/{installation['id']}/access_tokens")
        name = self.repository.path.rpartition("/")[2]
        scope = {"repositories": [name], "permissions": _PERMISSIONS}
        given = self._as_app("POST", url, encoded(scope)).json()
        expires_at = datetime.fromisoformat(given["expires_at"])
        return _InstallationToken(given["token"], expires_at, f"{installation['app_slug']}[bot]")

    def _as_app(self, method: str, url: httpx.URL, body: bytes = b"") -> httpx.Response:
        now = self.session.clock()
        claims = {"iss": self._app.app_id, "iat": now - _CLOCK_DRIFT, "exp": now + _JWT_LIFETIME}
        signed = jwt.encode(claims, self._app.secret, algorithm="RS256")
        headers = {**self.headers(), "Authorization": f"Bearer {signed}"}
        reply = self.session.follow(method, url, headers, body)
        if not reply.is_success:
            said = complaint(reply, signed)
            fix = _FIXES.get(reply.status_code, "Check the repository's URL.")
            quoted = f" ({said})" if said else ""
            raise Undeliverable(f"GitHub answered the app with {reply.status_code}{quoted}. {fix}")
        return reply
