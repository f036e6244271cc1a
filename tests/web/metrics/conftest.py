"""Reads `/metrics` as Prometheus would."""

import pytest
from prometheus_client.parser import text_string_to_metric_families


class Scrape:
    def __init__(self, text):
        self.text = text
        self.samples = [it for f in text_string_to_metric_families(text) for it in f.samples]
        keys = [(it.name, *sorted(it.labels.items())) for it in self.samples]
        assert len(set(keys)) == len(keys), "Prometheus would drop a sample that is repeated"

    def all(self, name, **labels):
        named = (it for it in self.samples if it.name == f"pacegate_{name}")
        return [it for it in named if labels.items() <= it.labels.items()]

    def __call__(self, name, **labels):
        (sample,) = self.all(name, **labels)
        return sample.value


@pytest.fixture
def scrape(client, settings):
    settings.METRICS_TOKEN = "for-prometheus"

    def read():
        reply = client.get("/metrics", headers={"Authorization": "Bearer for-prometheus"})
        assert reply.status_code == 200
        return Scrape(reply.text)

    return read
