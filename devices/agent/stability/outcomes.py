"""The record of what each stabilising step did, or why it could not."""

from devices.android.controls import steps
from devices.android.controls.steps import Step
from devices.android.journal import Undo
from devices.android.phone import Phone

ABSENT = "not on this phone"


class StepOutcomes:
    def __init__(self, phone: Phone) -> None:
        self._phone = phone
        self.words: dict[str, str] = {}
        """By step, for the report."""
        self.refused: list[str] = []
        """The steps that the phone has, and would not take or keep."""

    def apply(self, step: Step, undos: list[Undo]) -> bool:
        """Applies a step, and returns whether it took. One that takes only in part is undone."""
        if not step.knobs:
            self.words[step.name] = ABSENT
            return False
        if wrong := steps.apply(self._phone, step):
            steps.undo(self._phone, undos)
            self.refuse(step.name, wrong[0])
            return False
        self.words[step.name] = step.outcome
        return True

    def refuse(self, name: str, why: str) -> None:
        self.words[name] = f"refused: {why}"
        self.refused.append(name)
