"""An OpenID provider on loopback, which refuses a client that strays from the protocol."""

import base64
import hashlib
import json
import secrets
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote_plus, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

CLIENT_ID, CLIENT_SECRET = "pacegate", "s3cret+with:signs%"
KEY = rsa.generate_private_key(65537, 2048)


class Provider(ThreadingHTTPServer):
    def __init__(self, callback):
        super().__init__(("127.0.0.1", 0), Handler)
        self.issuer = f"http://127.0.0.1:{self.server_port}/realm"
        self.callback = callback
        self.claims = {"sub": "1001", "preferred_username": "dev-1"}
        """Of whoever is signed in there. They override the standard ones, and None omits one."""
        self.userinfo = {}
        self.metadata = {}
        self.signing = KEY, "RS256"
        self.grants = {}
        self.access_token = secrets.token_hex()

    def discovery(self, query, headers):
        endpoints = ("authorization", "token", "userinfo")
        return 200, {
            "issuer": self.issuer,
            "jwks_uri": f"{self.issuer}/keys",
            **{f"{name}_endpoint": f"{self.issuer}/{name}" for name in endpoints},
            **self.metadata,
        }

    def keys(self, query, headers):
        key = jwt.algorithms.RSAAlgorithm.to_jwk(KEY.public_key(), as_dict=True)
        return 200, {"keys": [key | {"kid": "1", "use": "sig"}]}

    def authorization(self, query, headers):
        fixed = {
            "response_type": "code",
            "client_id": CLIENT_ID,
            "redirect_uri": self.callback,
            "code_challenge_method": "S256",
        }
        if not (
            fixed.items() <= query.items()
            and "openid" in query.get("scope", "").split()
            and all(len(query.get(it, "")) >= 16 for it in ("state", "nonce", "code_challenge"))
        ):
            return 400, {"error": "invalid_request"}
        code = secrets.token_hex()
        self.grants[code] = query
        return 302, f"{self.callback}?{urlencode({'code': code, 'state': query['state']})}"

    def token(self, form, headers):
        if self._credentials(form, headers) != [CLIENT_ID, CLIENT_SECRET]:
            return 401, {"error": "invalid_client"}
        grant = self.grants.pop(form.get("code"), None)
        proof = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
        if not (
            grant
            and form.get("grant_type") == "authorization_code"
            and form.get("redirect_uri") == grant["redirect_uri"]
            and base64.urlsafe_b64encode(proof).decode().rstrip("=") == grant["code_challenge"]
        ):
            return 400, {"error": "invalid_grant"}
        now = int(time.time())
        claims = {"iss": self.issuer, "aud": CLIENT_ID, "iat": now, "exp": now + 300}
        claims |= {"nonce": grant["nonce"]} | self.claims
        claims = {name: value for name, value in claims.items() if value is not None}
        id_token = jwt.encode(claims, *self.signing, headers={"kid": "1"})
        return 200, {"id_token": id_token, "access_token": self.access_token}

    def _credentials(self, form, headers):
        if "client_secret_post" in self.metadata.get("token_endpoint_auth_methods_supported", []):
            return [form.get("client_id"), form.get("client_secret")]
        basic = base64.b64decode(headers.get("Authorization", "").removeprefix("Basic "))
        return [unquote_plus(part) for part in basic.decode().split(":")]

    def profile(self, query, headers):
        if headers.get("Authorization") != f"Bearer {self.access_token}":
            return 401, {"error": "invalid_token"}
        return 200, {"sub": self.claims["sub"]} | self.userinfo


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        routes = {
            "/realm/.well-known/openid-configuration": self.server.discovery,
            "/realm/keys": self.server.keys,
            "/realm/authorization": self.server.authorization,
            "/realm/userinfo": self.server.profile,
        }
        self.answer(routes, urlsplit(self.path).query)

    def do_POST(self):
        form = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.answer({"/realm/token": self.server.token}, form)

    def answer(self, routes, fields):
        route = routes.get(urlsplit(self.path).path, lambda *_: (404, {}))
        status, reply = route(dict(parse_qsl(fields)), self.headers)
        self.send_response(status)
        if status == 302:
            self.send_header("Location", reply)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *arguments):
        pass


@contextmanager
def running_provider(callback):
    with Provider(callback) as provider:
        thread = threading.Thread(target=provider.serve_forever, args=[0.01])
        thread.start()
        try:
            yield provider
        finally:
            provider.shutdown()
            thread.join()
