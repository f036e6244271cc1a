import pytest


@pytest.fixture(autouse=True)
def lab_folders():
    """The policy is pure, so its tests go without the server's database and folders."""
