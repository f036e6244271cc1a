import json
import os
import subprocess
import sys

import pytest

from analysis.errors import BadInput
from lab.server import environment

SHOW = (
    "import json, lab.settings as it; "
    "print(json.dumps([it.ALLOWED_HOSTS[0], it.CSRF_TRUSTED_ORIGINS, it.SESSION_COOKIE_SECURE]))"
)


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("HTTPS://Lab.Example.com/", ["lab.example.com", ["https://lab.example.com"], True]),
        ("http://[2001:db8::1]:8000", ["[2001:db8::1]", ["http://[2001:db8::1]:8000"], False]),
    ],
)
def test_the_public_url_is_read_as_a_browser_sends_it(pacegate, url, expected):
    env = os.environ | pacegate.env | {"PACEGATE_PUBLIC_URL": url}
    assert json.loads(subprocess.check_output([sys.executable, "-c", SHOW], env=env)) == expected


@pytest.mark.parametrize("ending", ["/lab", ":port", ":99999", "?a=1", "#top", " lab", "@lab"])
def test_a_public_url_that_would_break_links_is_refused(monkeypatch, ending):
    monkeypatch.setenv("PACEGATE_PUBLIC_URL", f"https://example.com{ending}")
    with pytest.raises(BadInput, match="PACEGATE_PUBLIC_URL"):
        environment.public_url()


def test_a_secret_key_that_cannot_be_read_or_is_empty_is_named(tmp_path):
    (tmp_path / "secret-key").mkdir()
    with pytest.raises(BadInput, match="Cannot use the secret key"):
        environment.secret_key(tmp_path)
    (tmp_path / "secret-key").rmdir()
    (tmp_path / "secret-key").write_text("\n")
    with pytest.raises(BadInput, match="secret-key is empty"):
        environment.secret_key(tmp_path)
