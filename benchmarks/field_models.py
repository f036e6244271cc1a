"""Simulated users of an app, for the field's benchmarks and tests.

200 phone models differ fivefold in speed, are as popular as Zipf's law has it, and run up to three
OS versions each. An install has its own speed (a log-normal spread of 0.25) and its own appetite
(1.0), and sends five samples on average. A sample has a spread of 0.4, and one in twenty waits for
something long-tailed as well.
"""

from dataclasses import dataclass, replace

import numpy as np

from analysis.field.samples import FieldSample

MODELS = 200
SAMPLES_PER_INSTALL = 5


@dataclass(frozen=True)
class Draw:
    values: np.ndarray
    models: np.ndarray
    systems: np.ndarray
    installs: np.ndarray

    def slower(self, factor):
        return replace(self, values=self.values * factor)

    def samples(self, scenario="open_chat", **attributes):
        columns = (it.tolist() for it in (self.values, self.models, self.systems, self.installs))
        return [
            FieldSample(
                scenario=scenario,
                value=value,
                device_model=f"Model {model}",
                os_version=str(system),
                install=str(install),
                **attributes,
            )
            for value, model, system, install in zip(*columns, strict=True)
        ]


class Market:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.slowness = self.random.permutation(np.geomspace(1, 5, MODELS))
        self._oldest_system = self.random.integers(10, 14, MODELS)

    def draw(self, samples, tilt=0.0):
        """Returns samples of new installs. A tilt above 0 brings more slow phones."""
        random, count = self.random, samples // SAMPLES_PER_INSTALL
        popularity = self.slowness**tilt / np.arange(1, MODELS + 1)
        models = random.choice(MODELS, count, p=popularity / popularity.sum())
        systems = self._oldest_system[models] + random.choice(3, count, p=[0.1, 0.3, 0.6])
        levels = 200 * self.slowness[models] * random.lognormal(0, 0.25, count)
        appetite = random.lognormal(0, 1, count)
        who = random.choice(count, samples, p=appetite / appetite.sum())
        waits = np.where(random.random(samples) < 0.05, 1 + random.pareto(2.5, samples) * 2, 1)
        values = levels[who] * random.lognormal(0, 0.4, samples) * waits
        return Draw(values, models[who], systems[who], random.integers(2**62, size=count)[who])
