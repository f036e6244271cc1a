"""Checks that the way in which each side was compiled cannot hide a slower after."""

from collections import defaultdict
from dataclasses import dataclass

from analysis.stats.comparison import Unjudged
from analysis.stats.samples import Side
from devices.agent.installation.compilation import UNCONFIRMED, Compiler
from devices.android.apps import art
from devices.protocol.faults import ConditionsChanged, LabFault
from devices.suite.schema import Compilation

_LEVELS = {art.SPEED_PROFILE: 1, art.SPEED: 2, "everything": 2}
_LOSS_UNSEEN = {
    Compilation.SPEED_PROFILE: (
        "After has lost its baseline profile, and this phone ran before without it too, so the "
        "cost does not show. Restore the profile, or measure on another phone."
    ),
    Compilation.SPEED: (
        "After can no longer be compiled, and this phone ran before uncompiled too, so the cost "
        "does not show. Undo that change to the manifest, or measure on another phone."
    ),
}


@dataclass(frozen=True)
class CompiledBlock:
    asked: Compilation
    found: str
    """The compiler filter, in the report's words."""
    by_benchmark: bool
    """Whether a Macrobenchmark compiled it, in a mode that we cannot know."""
    is_set_aside: bool
    """Whether ART ignored the compiled code, as it can under in-process tests."""

    @property
    def level(self) -> int:
        """How much of the app is compiled, from 0 for none of it."""
        return _LEVELS.get(self.found, 0)


class Fairness:
    def __init__(self, serial: str, compiler: Compiler) -> None:
        self._serial = serial
        self._compiler = compiler
        self._has_started_over = False
        self.blocks: dict[str, dict[Side, CompiledBlock]] = defaultdict(dict)
        """By scenario, each side's first."""

    @property
    def unjudged(self) -> list[Unjudged]:
        reasons = {name: self._why_unjudged(sides) for name, sides in self.blocks.items()}
        return [Unjudged(scenario=name, reason=why) for name, why in reasons.items() if why]

    def add(self, name: str, side: Side, block: CompiledBlock) -> None:
        """Notes a block. The first time that a compile may have been skipped, all start over."""
        sides = self.blocks[name]
        if (earlier := sides.setdefault(side, block).found) != block.found:
            raise LabFault(
                f"{self._serial} compiled the {side} build for {name} to {earlier} in one round, "
                f"and to {block.found} in another. Run the job again, or use another phone."
            )
        if len(sides) == len(Side) and not self._has_started_over and self._is_doubtful(sides):
            self._has_started_over = True
            raise ConditionsChanged(f"{self._serial} may have skipped before's compile.")

    def may_hide_loss(self, name: str) -> bool:
        """Whether only a block of before can tell if what after has lost shows on this phone."""
        return self._compiler.after_lost(self.blocks[name][Side.AFTER].asked)

    def _is_doubtful(self, sides: dict[Side, CompiledBlock]) -> bool:
        before = sides[Side.BEFORE]
        # CompilationMode.None and a skipped compile look alike. Only the first does so twice.
        may_be_skipped = before.by_benchmark or self._compiler.rejects_profile(Side.BEFORE)
        hides_loss = not before.level and self._compiler.after_lost(before.asked)
        return self._is_uneven(sides) or (may_be_skipped and hides_loss)

    def _is_uneven(self, sides: dict[Side, CompiledBlock]) -> bool:
        """Whether before ran less compiled than after, for no reason that the builds show."""
        before, after = sides[Side.BEFORE], sides[Side.AFTER]
        if before.level >= after.level or before.found == UNCONFIRMED:
            return False
        if after.found != art.SPEED_PROFILE:
            return not self._compiler.after_gained(Compilation.SPEED)
        # Rejected both earlier and later than after's was taken, the profile is at fault.
        is_stale = self._has_started_over and self._compiler.rejects_profile(Side.BEFORE)
        return not (is_stale or self._compiler.after_gained(Compilation.SPEED_PROFILE))

    def _why_unjudged(self, sides: dict[Side, CompiledBlock]) -> str | None:
        if len(sides) < len(Side):
            return None
        before, after = sides[Side.BEFORE], sides[Side.AFTER]
        if self._is_uneven(sides):
            return (
                f"Before was compiled to {before.found} and after to {after.found}, which could "
                "hide a slowdown. Give the scenario a compilation, or measure on another phone."
            )
        if before.by_benchmark:
            is_blind = self._compiler.has_refused or self._compiler.rejects_profile(Side.BEFORE)
        else:
            is_blind = before.is_set_aside or not before.level
        is_lost = self._compiler.after_lost(before.asked)
        return _LOSS_UNSEEN[before.asked] if is_blind and is_lost else None
