"""Takes the password out of a URL before it is printed, logged or shown."""

import re

_HIDDEN = "[secret]"
# A password may hold a stray / or @. Digits and a slash after the colon are a port, though.
_IN_TEXT = re.compile(
    r"""(://[^\s/:@\[]{0,256}+:)(?!\d{1,5}/)\S{1,2048}(?=@)
      | (://)[^\s/?#"']{1,2048}(?=@)  # A token in the place of the user.
      | ([?&]password=)[^\s&"']+""",
    re.VERBOSE,
)
_IN_SETTING = re.compile(r"\A(\s*\w+://)?.*(?=@)", re.DOTALL)


def without_url_passwords(text: str) -> str:
    """Hides the password of each URL in a text."""
    return _IN_TEXT.sub(lambda found: f"{found[found.lastindex or 0]}{_HIDDEN}", text)


def shown_url(url: str) -> str:
    """Hides the password in a value that should be one URL, and may be too mistyped to parse."""
    return without_url_passwords(_IN_SETTING.sub(rf"\1{_HIDDEN}", url))
