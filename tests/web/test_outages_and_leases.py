from datetime import timedelta

from django.utils import timezone

from scheduler import pulses
from scheduler.models import Attempt


def test_an_outage_holds_the_sweep_and_then_renews_every_lease(ci, agent):
    ci.submit()
    lease = agent.take()
    start = timezone.now()
    back = start + timedelta(hours=1)
    pulses.record_server_pulse(start)
    assert pulses.agents_could_report(start)
    assert not pulses.agents_could_report(back)

    pulses.record_server_pulse(back)
    renewed = Attempt.objects.get(pk=lease.attempt).expires_at
    assert renewed > back
    assert not pulses.agents_could_report(back)

    pulses.record_server_pulse(back + pulses.CALL_BACK)
    assert pulses.agents_could_report(back + pulses.CALL_BACK)
    assert Attempt.objects.get(pk=lease.attempt).expires_at == renewed


def test_health_says_when_no_worker_runs(client, settings):
    settings.REDIS_URL = "redis://127.0.0.1:1/0"
    pulses.record_worker_pulse(timezone.now() - timedelta(minutes=1))
    assert client.get("/healthz").json() == {"status": "ok", "workers": pulses.NO_WORKER}
    pulses.record_worker_pulse(timezone.now())
    assert client.get("/healthz").json() == {"status": "ok", "workers": "ok"}


def test_a_second_secret_is_noticed_while_it_is_in_use(settings):
    now = timezone.now()
    pulses.record_server_pulse(now)
    assert not pulses.another_secret_is_in_use(now)
    settings.SECRET_KEY = "another machine's"
    assert pulses.another_secret_is_in_use(now)
    assert not pulses.another_secret_is_in_use(now + timedelta(hours=1))
