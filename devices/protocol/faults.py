"""What can go wrong in an attempt, typed by whose fault it is."""

from analysis.stats.comparison import FailureKind


class LabFault(Exception):
    """The phone or its host failed. The job is retried elsewhere, and never blamed."""


class HostFault(LabFault):
    """The host or its server failed, which says nothing of the phone's health."""


class Unavailable(LabFault):
    """This phone cannot take this job as things stand, and nothing was changed on it."""


class ConditionsChanged(LabFault):
    """A stabilising step was given up, so the samples so far compare with no later ones."""


class JobFault(Exception):
    """The job cannot be measured on any phone, so it fails at once."""


class ScenarioFailed(Exception):
    """The app or its test failed. That is reported with evidence, and other scenarios go on."""

    def __init__(
        self, kind: FailureKind, message: str, detail: str = "", *, may_be_the_phone: bool = False
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.detail = detail
        self.may_be_the_phone = may_be_the_phone
        """It counts only if it happens again."""


class TracingFailed(ScenarioFailed):
    """A benchmark failed because the phone could not record or save its trace. It is repeated."""


class Stopped(Exception):
    """The work was cancelled, or the process was told to end."""
