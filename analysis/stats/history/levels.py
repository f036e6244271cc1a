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
_UNREST_KEPT = 0.6
"""The share of the doubt about a phone that is left after each of its jobs."""
_PULL = 0.2
"""How fast the phones come to agree on a branch's offset."""
_MOST_BUILDS, _MOST_PHONES = 60, 64


class PhoneLevel(Value):
    mean: float
    variance: float
    day: float
    """When it was measured, in days from any fixed moment."""
    offset: float = 0.0
    """That of the build which it was measured on."""
    unrest: float = 0.0
    """The variance of how far the phone itself has lately moved, and so may move back."""

    def doubted(self, variance: float) -> "PhoneLevel":
        return self.model_copy(update={"variance": self.variance + variance})


class BranchLevels(Value):
    builds: tuple[str, ...] = ()
    """Those since the last step, oldest first."""
    offsets: tuple[float, ...] = ()
    """How far the small changes had moved the branch, at each of them."""
    phones: dict[str, PhoneLevel] = {}
    jobs: int = 0

    def offset_of(self, build: str) -> float:
        """Returns that of one of its builds, or else of the newest."""
        return self.offsets[self.builds.index(build) if build in self.builds else -1]

    def expected(self, build: str, phone: str, day: float) -> PhoneLevel | None:
        """Returns the level of one of its builds, or of the next, on a phone that it knows."""
        if (level := self.phones.get(phone)) is None:
            return None
        commits = self.builds[::-1].index(build) if build in self.builds else 1
        wander = commits * _CREEP_SD**2 + max(day - level.day, 0) * _DAILY_DRIFT_SD**2
        # Small changes that all go one way add up to far more than wandering does.
        apart = (self.offset_of(build) - level.offset) ** 2 - 2 * level.variance
        return level.doubted(wander + max(apart, 0))

    def with_level(self, phone: str, level: PhoneLevel) -> "BranchLevels":
        others = [it for it in self.phones.items() if it[0] != phone][1 - _MOST_PHONES :]
        return self.model_copy(update={"phones": dict([*others, (phone, level)])})


def follow(branch: BranchLevels, build: str, phone: str, measured: PhoneLevel) -> BranchLevels:
    """Returns the levels with one measurement in them."""
    is_new = build not in branch.builds
    if (prior := branch.expected(build, phone, measured.day)) is None:
        # With nothing to compare it with, a new build may be any distance from the last.
        branch = BranchLevels(builds=(build,), offsets=(0,)) if is_new else branch
        first = measured.model_copy(update={"offset": branch.offset_of(build)})
        return branch.with_level(phone, first)
    surprise, usual = measured.mean - prior.mean, prior.variance + measured.variance
    wide = usual + _STEP_SD**2
    ratio = math.exp(min(surprise**2 / 2 * (1 / usual - 1 / wide), 50)) * math.sqrt(usual / wide)
    chance = ratio * _STEP_SHARE / (1 + ratio * _STEP_SHARE)
    small, large = prior.variance / usual, 1 - measured.variance / wide
    gain = small + chance * (large - small)
    doubt = chance * (1 - chance) * ((large - small) * surprise) ** 2
    step, offset = chance * surprise**2, branch.offset_of(build)
    if is_new:
        offset = prior.offset + gain * surprise + _PULL * (offset - prior.offset)
        kept = -1 if chance > 0.5 else -_MOST_BUILDS
        # Other phones only grow less sure: following one that is ill could let a slowdown by.
        branch = BranchLevels(
            builds=(*branch.builds, build)[kept:],
            offsets=(*branch.offsets, offset)[kept:],
            phones={name: it.doubted(step + _CREEP_SD**2) for name, it in branch.phones.items()},
        )
    own = PhoneLevel(
        mean=prior.mean + gain * surprise,
        variance=gain * measured.variance + doubt,
        day=measured.day,
        offset=offset,
        # A known build that ran differently shows a phone that is off, perhaps only for now.
        unrest=prior.unrest * _UNREST_KEPT if is_new else max(prior.unrest, step),
    )
    return branch.with_level(phone, own)
