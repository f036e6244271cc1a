import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from analysis.errors import BadInput
from lab.postgresql.base import storable_json
from lab.server import environment


@pytest.mark.parametrize(
    "url",
    [
        "mysql://lab:hunter2@db/lab",
        "lab:hunter2@db/lab",
        "postgres://lab:hunter2@db",
        "postgres://lab:hunter2@db:port/lab",
        "postgres://lab:12/hunter2@db/lab",
        "postgres://lab:hunter2#x@db/lab",
        "postgres://lab:hunter2@[db/lab",
    ],
)
def test_a_bad_database_url_is_named_without_its_password(url):
    with pytest.raises(BadInput, match="DATABASE_URL") as refusal:
        environment.postgresql_database(url)
    assert "hunter2" not in str(refusal.value)


def test_a_database_url_keeps_its_options():
    database = environment.postgresql_database("postgresql://lab:a%40b@db/lab?connect_timeout=9")
    assert (database["PASSWORD"], database["OPTIONS"]["connect_timeout"]) == ("a@b", 9)
    assert database["CONN_HEALTH_CHECKS"]


@pytest.mark.parametrize(
    ("name", "text", "read"),
    [
        ("REDIS_URL", "amqp://:hunter2@queue", environment.redis_url),
        ("REDIS_URL", "redis://:hunter2/x@queue/0", environment.redis_url),
        ("REDIS_URL", "redis://:hunter2@queue/first", environment.redis_url),
        ("PACEGATE_TRUSTED_PROXIES", "127.0.0.1, nginx", environment.trusted_proxies),
        ("PACEGATE_LOG_LEVEL", "loud", environment.log_level),
    ],
)
def test_a_bad_variable_is_named(monkeypatch, name, text, read):
    monkeypatch.setenv(name, text)
    with pytest.raises(BadInput, match=name) as refusal:
        read()
    assert "hunter2" not in str(refusal.value)


@given(st.lists(st.sampled_from(["\0", "\ud83d ", " \udc00", "😀", "\\", "u0000", "é"])))
@example(["\\", "u0000", "\\", "\0"])
def test_json_loses_only_what_postgresql_refuses(pieces):
    text = "".join(pieces)
    kept = text.translate(dict.fromkeys([0, 0xD83D, 0xDC00], "\ufffd"))
    assert json.loads(storable_json({text: [text]})) == {kept: [kept]}
