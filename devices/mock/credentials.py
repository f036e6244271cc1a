"""Finds credentials in requests and responses, by their names and shapes, and removes them."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from urllib.parse import quote, unquote_plus

from pydantic import JsonValue

from devices.mock.server import Headers

REDACTED = "REDACTED"
"""Stands for a credential that was removed. In a recorded URL, it matches any value."""

MIN_ECHO_LENGTH = 8
SECRET = re.compile(
    r"(token|secret|passw(or)?d|passphrase|passcode|credential|cookie|authorization|jwt"
    r"|(api|access|private|secret|session|subscription|auth|app)_?key)s?(_?(value|hash|id|\d+))?$"
    r"|passw(or)?d_?confirm(ation)?$"
)
# An object with one of these names is mostly ordinary data, so only a plain value counts.
SECRET_IF_PLAIN = re.compile(
    r"(^|_)(auth|authentication|bearer|session|sid|pwd|pin|otp|cvv|csrf|xsrf|sig|signature"
    r"|assertion|code_verifier|(auth|authorization)_code)$|sess(ion)?_?id$|^pass$"
)
PAGE_MARKER = re.compile(r"(page|next|prev|previous|continuation|cursor|sync|pagination)_?token$")
OAUTH_FIELD = re.compile(r"(?:^|[?&#])(?:grant_type|state|client_id)=")
FIELD = re.compile(r"(?:^|(?<=[?&#]))([\w.%\[\]-]+)=([^&#\s\"'<>]+)")
MULTIPART_FIELD = re.compile(r'(; name="([^"]+)"\r\n(?:[^\r\n]+\r\n)*\r\n)(.*?)(?=\r\n--)', re.S)
USERINFO = re.compile(r"(?<=://)[^/?#@\s\"']+@")
JWT = re.compile(r"(?<![\w-])eyJ[\w-]{5,}\.[\w-]{5,}\.[\w-]*")
RANDOM_LOOKING = re.compile(r"(?=.*\d)(?=.*[A-Za-z]).{16,}")


@lru_cache(maxsize=4096)
def is_secret(name: str) -> bool:
    return _holds_secrets(name) or bool(SECRET_IF_PLAIN.search(_snake_case(name)))


def _holds_secrets(name: str) -> bool:
    words = _snake_case(name)
    return bool(SECRET.search(words)) and not PAGE_MARKER.search(words)


def _snake_case(name: str) -> str:
    """Normalises a name, so that X-Api-Key, apiKey and user[api_key] all end in api_key."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    return re.sub(r"[^a-z0-9]+", "_", spaced.lower()).strip("_")


class Redactor:
    """Removes credentials, and remembers them so that a second pass finds them anywhere."""

    def __init__(self) -> None:
        self.seen: set[str] = set()

    def headers(self, headers: Iterable[tuple[str, str]]) -> Headers:
        kept = []
        for name, value in headers:
            if name.lower() in ("cookie", "set-cookie"):
                self._remember_cookies(value)
            elif is_secret(name):
                self._remove(value.rpartition(" ")[2])
            else:
                kept.append((name, self.text(value)))
        return tuple(kept)

    def body(self, body: bytes) -> bytes:
        """Redacts a body. One that is binary, or has nothing to remove, keeps its bytes."""
        with suppress(ValueError, RecursionError):
            document = json.loads(body)
            cleaned = self._json(document, "", within_secret=False)
            if cleaned == document:
                return body
            text = json.dumps(cleaned, ensure_ascii=False, separators=(",", ":"))
            return text.encode(errors="replace")
        text = MULTIPART_FIELD.sub(self._multipart_field, body.decode(errors="surrogateescape"))
        return (text if "\0" in text else self.text(text)).encode(errors="surrogateescape")

    def text(self, text: str) -> str:
        """Cleans a URL, a form, or any text that may hold one."""
        is_oauth = bool(OAUTH_FIELD.search(text))

        def field(found: re.Match[str]) -> str:
            name = unquote_plus(found[1])
            if is_secret(name) or (is_oauth and name == "code"):
                return f"{found[1]}={self._remove(unquote_plus(found[2]))}"
            # Google's APIs call their key just that, but so does many an ordinary look-up.
            is_key = name == "key" and RANDOM_LOOKING.fullmatch(found[2])
            return f"{found[1]}={REDACTED}" if is_key else found[0]

        text = JWT.sub(REDACTED, FIELD.sub(field, USERINFO.sub("", text)))
        for secret in sorted((s for s in self.seen if s in text), key=len, reverse=True):
            text = text.replace(secret, REDACTED)
        return text

    def _json(self, value: JsonValue, name: str, within_secret: bool) -> JsonValue:
        if isinstance(value, dict):
            within_secret = within_secret or _holds_secrets(name)
            return {key: self._json(item, key, within_secret) for key, item in value.items()}
        if isinstance(value, list):
            return [self._json(item, name, within_secret) for item in value]
        if isinstance(value, str) and value:
            return self._remove(value) if within_secret or is_secret(name) else self.text(value)
        # A number stays a number, so that the app can still parse the response.
        is_count = name.endswith("s")
        return 0 if type(value) is int and is_secret(name) and not is_count else value

    def _multipart_field(self, found: re.Match[str]) -> str:
        return found[1] + self._remove(found[3]) if is_secret(found[2]) else found[0]

    def _remember_cookies(self, header: str) -> None:
        for cookie in header.split(";"):
            name, _, value = cookie.strip().partition("=")
            is_attribute = name.lower() in ("expires", "domain", "path")
            if is_secret(name) or (RANDOM_LOOKING.fullmatch(value) and not is_attribute):
                self._remove(value)

    def _remove(self, secret: str) -> str:
        # A short value, or a plain word, turns up in ordinary data by chance.
        if len(secret) >= MIN_ECHO_LENGTH and not secret.isalpha():
            self.seen |= {secret, quote(secret, safe="", errors="replace")}
        return REDACTED
