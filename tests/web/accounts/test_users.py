import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from importlib import import_module

import pytest
from django.apps import apps as models
from django.contrib.auth.models import User
from django.db import connection, connections
from django.test.utils import CaptureQueriesContext

from analysis.errors import BadInput
from web.accounts.roles import project_named, role_in, visible_projects
from web.accounts.tokens import issue_project_token
from web.accounts.users import create_user, set_lab_admin
from web.administration.members import role_everywhere
from web.models import Role


def test_accounts_from_before_roles_become_developers_everywhere():
    released = User.objects.create_user("dev-1")
    since = create_user("dev-2", None, Role.VIEWER)
    import_module("web.migrations.0003_developers_everywhere").make_developers(models, None)
    assert (role_everywhere(released), role_everywhere(since)) == (Role.DEVELOPER, Role.VIEWER)


def test_a_request_reads_its_roles_once(rf, chat):
    request = rf.get("/")
    request.user = create_user("dev-1", None, Role.VIEWER, chat)
    with CaptureQueriesContext(connection) as queries:
        assert role_in(request, project_named(request, "chat")) is Role.VIEWER
        assert list(visible_projects(request)) == [chat]
    assert sum("web_membership" in query["sql"] for query in queries) == 1


def test_two_lab_admins_cannot_demote_each_other_at_once():
    admins = [User.objects.create_superuser(name) for name in ("a", "b")]
    together = threading.Barrier(2)

    def demote(admin):
        with closing(connections["default"]), suppress(BadInput):
            connection.ensure_connection()
            together.wait()
            set_lab_admin(admin, False)

    with ThreadPoolExecutor() as pool:
        list(pool.map(demote, admins))
    assert User.objects.filter(is_superuser=True).count() == 1


@pytest.mark.parametrize("name", ["", "command line", "a\0", "x" * 151])
def test_a_bad_account_name_is_refused(name):
    with pytest.raises(BadInput, match="Cannot create"):
        create_user(name, None)


@pytest.mark.parametrize("name", ["two\nlines", "x" * 61])
def test_a_bad_token_name_is_refused_and_creates_nothing(name, audited):
    with pytest.raises(BadInput, match="one line"):
        issue_project_token("chat", name)
    assert audited() == []
