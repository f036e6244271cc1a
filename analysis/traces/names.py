"""Takes out of a span's name or route whatever differs from one run to the next."""

import re
from functools import lru_cache

ID = "{id}"

_ORIGIN = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://[^/?#]*")
_SQL = re.compile(r"(?:select|insert|update|delete|replace|with)\s", re.IGNORECASE)
_SQL_STRING = re.compile(r"'(?:[^']|'')*'")
# Any letter may end a UUID, since people mask them before they share a trace.
_UUID = re.compile(r"[0-9A-Fa-f]{8}(?:-[0-9A-Za-z]{4}){3}-[0-9A-Za-z]{12}")
_PLAIN_ID = re.compile(rf"(?<=[/ ])(?<!HTTP/)(?:\d+|{_UUID.pattern})(?![^/? ])")
# Each install gets /data/app/~~RANDOM/PACKAGE-RANDOM, and before Android 11 only the second part.
# The Dalvik cache spells it with @, an SD card's is under /mnt/expand, and a name may be cut short.
_INSTALL_FOLDER = re.compile(
    r"((?:data|expand[/@][\w{}-]++)[/@]app[/@])(?:~~[\w=-]*+[/@]?)?(?:([\w.]++)-[\w=-]*+)?"
)
# A binder thread's number is in hex, and an app's user changes with each install.
_ANDROID_IDS = re.compile(r"(?<=[Bb]inder:)\d++_[0-9A-F]++\b|\bu\d++_?[ai]\d++\b")
_TOKEN = re.compile(
    r"(?P<term>(?i:v\d{1,2}(?:\.\d+)+|(?:utf|sha|aes|crc|base|http|tls|x86)[-_/]\d[\d.]{0,2}\b))"
    r"|(?<=@)(?P<address>[0-9a-f]+\b)"
    r"|[0-9A-Za-z]+"
)
_TERM = re.compile(
    r"v\d{1,2}(?:(?:alpha|beta)\d?)?(?!\d)|i18n|l10n|a11y|h26[456]|mp[34]|m3u8|x509|(?:ed|x)25519"
    r"|(?:sha|aes|rsa|crc|utf|base|int|float|arm|iso|rfc)\d{1,4}(?!\d)",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\d+(?:[num]?s|[kmg]?b|px|dp|x\d+|T\d+Z?|Z)?|0x[0-9a-f]+", re.IGNORECASE)
_HASH = re.compile(r"(?=.*\d)(?:[0-9a-f]{6,}|[0-9A-F]{6,})|[a-f]{7,}|[A-F]{7,}")
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")
_LONG_COUNTER = re.compile(r"\d{5,}")
_RUN_OF_IDS = re.compile(r"\{id\}(?:(?:[-.:_]|, ?)\{id\})+")
_MIN_WORD_CHARS = 2.6
"""Cut at each change of case or digit, random text falls into pieces shorter than this."""
_CACHED = 16_384


@lru_cache(maxsize=_CACHED)
def normalise_name(name: str) -> str:
    return _normalise_name(_without_plain_ids(name))


def normalise_route(route: str) -> str:
    """The path and the query's keys. The host is dropped: a mock's port, for one, is arbitrary."""
    return _normalise_route(_without_plain_ids(route))


def without_origin(url: str) -> str:
    origin = _ORIGIN.match(url)
    if origin is None:
        return url
    return "/" + url[origin.end() :].removeprefix("/")


def _without_plain_ids(text: str) -> str:
    """Replaces most ids in one cheap pass, which lets the full rules be cached for what is left."""
    return _PLAIN_ID.sub(ID, text)


@lru_cache(maxsize=_CACHED)
def _normalise_name(name: str) -> str:
    name = _ANDROID_IDS.sub(ID, _INSTALL_FOLDER.sub(r"\1\2", name))
    if _SQL.match(name):
        name = _SQL_STRING.sub("?", name)
    return _join_ids(" ".join(map(_normalise_word, name.split())))


@lru_cache(maxsize=_CACHED)
def _normalise_route(route: str) -> str:
    return _normalise_path(without_origin(route))


def _normalise_word(word: str) -> str:
    if word.startswith("/") or ("?" in word and "=" in word and "/" in word and "://" not in word):
        return _normalise_path(word)
    if origin := _ORIGIN.match(word):
        return _normalise_text(origin[0]) + _normalise_path(word[origin.end() :])
    return _normalise_text(word)


def _normalise_path(url: str) -> str:
    path, _, query = url.partition("#")[0].partition("?")
    path = "/".join(map(_normalise_segment, path.split("/")))
    if not query:
        return path
    keys = {_normalise_segment(pair.partition("=")[0]) for pair in query.split("&") if pair}
    return f"{path}?{'&'.join(f'{key}=*' for key in sorted(keys))}"


@lru_cache(maxsize=_CACHED)
def _normalise_segment(segment: str) -> str:
    """Replaces a segment's ids, on less evidence than in a name, as paths hold them more often."""
    if segment.isdecimal() or "@" in segment[1:] or "%40" in segment:
        return ID
    if segment.startswith(("{", ":", "<")) or _TERM.fullmatch(segment.partition(".")[0]):
        return segment
    return _join_ids(".".join(ID if _holds_id(part) else part for part in segment.split(".")))


def _holds_id(part: str) -> bool:
    digits = sum(map(str.isdecimal, _TERM.sub("", part.replace("-", ""))))
    return digits > 1 or ID in _normalise_text(part)


@lru_cache(maxsize=_CACHED)
def _normalise_text(text: str) -> str:
    return _TOKEN.sub(_normalise_token, _UUID.sub(ID, text))


def _normalise_token(match: re.Match[str]) -> str:
    token = match[0]
    if match["term"]:
        return token
    if match["address"] or _NUMBER.fullmatch(token):
        return ID
    if _TERM.fullmatch(token):
        return token
    if _HASH.fullmatch(token) or _looks_random(_TERM.sub("", token)):
        return ID
    return _LONG_COUNTER.sub(ID, token)


def _looks_random(token: str) -> bool:
    if len(token) < 8:
        return False
    pieces = _PIECE.findall(token)
    numbers = sum(map(str.isdecimal, pieces))
    if numbers > 2 or (numbers == 2 and len(token) >= 16 and token.upper() == token):
        return True
    is_choppy = len(token) / len(pieces) < _MIN_WORD_CHARS
    return is_choppy and (numbers == 2 or len(token) >= 16)


def _join_ids(text: str) -> str:
    """Makes one id of a date, an address or a list of any length."""
    return _RUN_OF_IDS.sub(ID, text) if ID in text else text
