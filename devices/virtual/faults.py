"""What can be made to go wrong with a virtual phone, and when."""

from dataclasses import dataclass
from enum import StrEnum


class PhoneFault(StrEnum):
    # These last until the phone is healed.
    UNPLUG = "unplug"
    ROOT_DENIED = "root_denied"
    FULL_STORAGE = "full_storage"
    OVERHEAT = "overheat"
    SLOW = "slow"
    JUMPY = "jumpy"
    # These happen once.
    REBOOT = "reboot"
    HANG = "hang"
    POWER_HAL_RESET = "power_hal_reset"
    FAILED_INSTALL = "failed_install"
    CUT_OUTPUT = "cut_output"


@dataclass
class Trigger:
    """Counts down the commands that hold `matching`, and fires at the last."""

    fault: PhoneFault
    commands_left: int
    matching: str

    def fires_at(self, command: str) -> bool:
        if self.matching not in command:
            return False
        self.commands_left -= 1
        return self.commands_left == 0
