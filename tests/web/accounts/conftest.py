import pytest
from django.test import Client

from web.accounts.users import create_user, set_lab_admin
from web.administration.registry import register_project
from web.models import AuditEntry


@pytest.fixture
def chat():
    return register_project("chat", "test")


@pytest.fixture
def signed_in():
    """`signed_in(name, role, project)` is a browser with a new account, which is its `user`."""

    def sign_in(name, role=None, project=None, password=None):
        browser = Client()
        browser.user = create_user(name, password, role, project)
        browser.force_login(browser.user)
        return browser

    return sign_in


@pytest.fixture
def lab_admin(signed_in):
    browser = signed_in("root")
    set_lab_admin(browser.user, True)
    return browser


@pytest.fixture
def audited():
    return lambda: [str(entry) for entry in AuditEntry.objects.order_by("pk")]
