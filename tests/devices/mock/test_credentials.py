import pytest

from devices.mock.credentials import Redactor, is_secret


@pytest.mark.parametrize(
    "name", ["Authorization", "X-Api-Key", "accessToken", "user[password]", "JSESSIONID", "pin"]
)
def test_common_names_of_credentials_are_known(name):
    assert is_secret(name)


@pytest.mark.parametrize("name", ["author", "token_type", "nextPageToken", "shipping", "key"])
def test_ordinary_names_are_left_alone(name):
    assert not is_secret(name)


@pytest.mark.parametrize(
    ("body", "cleaned"),
    [
        (b"user=dev-1&password=a%26b", b"user=dev-1&password=REDACTED"),
        (b"grant_type=x&code=abc", b"grant_type=x&code=REDACTED"),
        (b"code=US&key=colour", b"code=US&key=colour"),
        (b'[{"pin": 1234, "id": 7}]', b'[{"pin":0,"id":7}]'),
        (b'{"token": {"value": "a", "ttl": 9}}', b'{"token":{"value":"REDACTED","ttl":9}}'),
        (b'{"session": {"title": "Keynote"}}', b'{"session": {"title": "Keynote"}}'),
        (b'["https://a:b@cdn.test/x?sig=1&w=2"]', b'["https://cdn.test/x?sig=REDACTED&w=2"]'),
        (b"<a>eyJhbGciOiJ9.eyJzdWIiOjF9.c2ln</a>", b"<a>REDACTED</a>"),
        (
            b'--b\r\nContent-Disposition: form-data; name="password"\r\n\r\nx\r\n--b--',
            b'--b\r\nContent-Disposition: form-data; name="password"\r\n\r\nREDACTED\r\n--b--',
        ),
        (b"\x00\xff&token=binary", b"\x00\xff&token=binary"),
    ],
)
def test_a_body_loses_its_credentials_and_nothing_else(body, cleaned):
    assert Redactor().body(body) == cleaned
