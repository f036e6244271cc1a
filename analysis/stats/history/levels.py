"""Follows a series' level on each phone through the commits of a branch.

It is a Kalman update that allows for a rare large step.
"""

import math

from analysis.values import Value

_CREEP_SD = 0.0045
"""How far a level wanders with each harmless commit."""
_DAILY_DRIFT_SD = 0.005
_STEP_SHARE, _STEP_SD = 0.02, 0.1
"""How often a commit moves a level by far more than that, and by how much."""
_MOST_BUILDS, _MOST_PHONES = 60, 64


class PhoneLevel(Value):
    mean: float
    variance: float
    day: float
    """When it was measured, in days from any fixed moment."""

    def doubted(self, variance: float) -> "PhoneLevel":
        return PhoneLevel(mean=self.mean, variance=self.variance + variance, day=self.day)


class BranchLevels(Value):
    builds: tuple[str, ...] = ()
    """Those since the last step, oldest first. The levels hold for any of them."""
    phones: dict[str, PhoneLevel] = {}
    jobs: int = 0

    def expected(self, build: str, phone: str, day: float) -> PhoneLevel | None:
        """Returns the level of one of its builds, or of the next, on a phone that it knows."""
        if (level := self.phones.get(phone)) is None:
            return None
        commits = self.builds[::-1].index(build) if build in self.builds else 1
        return level.doubted(commits * _CREEP_SD**2 + max(day - level.day, 0) * _DAILY_DRIFT_SD**2)

    def with_level(self, phone: str, level: PhoneLevel) -> "BranchLevels":
        others = [it for it in self.phones.items() if it[0] != phone][1 - _MOST_PHONES :]
        return self.model_copy(update={"phones": dict([*others, (phone, level)])})


def follow(
    branch: BranchLevels, build: str, phone: str, measured: PhoneLevel
) -> tuple[BranchLevels, float]:
    """Returns the levels with one measurement in them, and the variance of a step that it hints."""
    is_new = build not in branch.builds
    if (prior := branch.expected(build, phone, measured.day)) is None:
        # With nothing to compare it with, a new build may be any distance from the last.
        return (BranchLevels(builds=(build,)) if is_new else branch).with_level(phone, measured), 0
    surprise, usual = measured.mean - prior.mean, prior.variance + measured.variance
    wide = usual + _STEP_SD**2
    ratio = math.exp(min(surprise**2 / 2 * (1 / usual - 1 / wide), 50)) * math.sqrt(usual / wide)
    chance = ratio * _STEP_SHARE / (1 + ratio * _STEP_SHARE)
    small, large = prior.variance / usual, 1 - measured.variance / wide
    gain = small + chance * (large - small)
    doubt = chance * (1 - chance) * ((large - small) * surprise) ** 2
    own = PhoneLevel(
        mean=prior.mean + gain * surprise,
        variance=gain * measured.variance + doubt,
        day=measured.day,
    )
    step = chance * surprise**2
    if is_new:
        # Other phones only grow less sure: following one that is ill could let a slowdown by.
        branch = BranchLevels(
            builds=(build,) if chance > 0.5 else (*branch.builds, build)[-_MOST_BUILDS:],
            phones={name: it.doubted(step + _CREEP_SD**2) for name, it in branch.phones.items()},
        )
    return branch.with_level(phone, own), step
