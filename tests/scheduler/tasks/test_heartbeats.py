from datetime import timedelta

from django.utils import timezone

from scheduler.models import Attempt
from scheduler.tasks import heartbeats


def test_an_outage_holds_the_sweep_and_then_renews_every_lease(ci, agent):
    ci.submit()
    lease = agent.take()
    start = timezone.now()
    back = start + timedelta(hours=1)
    heartbeats.record_server_heartbeat(start)
    assert heartbeats.agents_could_report(start)
    assert not heartbeats.agents_could_report(back)

    heartbeats.record_server_heartbeat(back)
    renewed = Attempt.objects.get(pk=lease.attempt).expires_at
    assert renewed > back
    assert not heartbeats.agents_could_report(back)

    heartbeats.record_server_heartbeat(back + heartbeats.CALL_BACK)
    assert heartbeats.agents_could_report(back + heartbeats.CALL_BACK)
    assert Attempt.objects.get(pk=lease.attempt).expires_at == renewed


def test_health_says_when_no_worker_runs(client, settings):
    settings.REDIS_URL = "redis://127.0.0.1:1/0"
    heartbeats.record_worker_heartbeat(timezone.now() - timedelta(minutes=1))
    assert client.get("/healthz").json() == {"status": "ok", "workers": heartbeats.NO_WORKER}
    heartbeats.record_worker_heartbeat(timezone.now())
    assert client.get("/healthz").json() == {"status": "ok", "workers": "ok"}


def test_a_second_secret_is_noticed_while_it_is_in_use(settings):
    now = timezone.now()
    heartbeats.record_server_heartbeat(now)
    assert not heartbeats.another_secret_is_in_use(now)
    settings.SECRET_KEY = "another machine's"
    assert heartbeats.another_secret_is_in_use(now)
    assert not heartbeats.another_secret_is_in_use(now + timedelta(hours=1))
