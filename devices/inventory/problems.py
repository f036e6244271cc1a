"""What a phone can be quarantined for."""

from enum import StrEnum


class HealthProblem(StrEnum):
    SLOW = "slow"
    FAST = "fast"
    JUMPY = "jumpy"
    HOT = "hot"
    FAILING = "failing"
