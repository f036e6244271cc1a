"""A real mock server on a free port, and ways to write what it serves."""

import json
from contextlib import ExitStack

import httpx
import pytest

from devices.mock.bundle import pack_mocks, with_stubs
from devices.mock.threads import serving


@pytest.fixture
def connect():
    """`connect(port)` is a client of that port on loopback."""
    with ExitStack() as stack:
        # Plain HTTP only, so skip the slow loading of certificates.
        yield lambda port: stack.enter_context(
            httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, verify=False)
        )


@pytest.fixture
def serve(connect):
    with ExitStack() as stack:
        yield lambda bundle: connect(stack.enter_context(serving(bundle)))


@pytest.fixture
def serve_stubs(serve):
    return lambda *stubs: serve(with_stubs(None, stubs, "pacegate.toml"))


@pytest.fixture
def pack_har(tmp_path):
    def pack(*entries, **options):
        path = tmp_path / "app.har"
        path.write_text(json.dumps({"log": {"entries": entries}}))
        return pack_mocks([path], **options)

    return pack
