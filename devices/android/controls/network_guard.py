"""Notices an app's calls beyond loopback: with root it blocks them, without it detects them."""

import re
from typing import Literal

from devices.android.journal import Journal, Undo
from devices.android.phone import Phone

Mode = Literal["blocking", "detecting", "unarmed", "off"]

_CHAIN = "pacegate"
_JUMP = f"OUTPUT -j {_CHAIN}"
FIREWALLS = ("iptables -w", "ip6tables -w")
_MOST_LOSSES_IN_A_ROW = 2
_NO_COUNTERS = "the phone has no traffic counters that adb may read"


class NetworkGuard:
    def __init__(self, phone: Phone, journal: Journal, *, wanted: bool) -> None:
        self._phone = phone
        self._uid = 0
        self._packets_seen = 0
        self._losses_in_a_row = 0
        self.why_unarmed = ""
        self.mode: Mode = self._arm(journal) if wanted else "off"

    def watch(self, uid: int) -> None:
        """Starts to guard a fresh install, whose uid may be new."""
        self._uid = uid
        if self.mode == "blocking":
            self._block()
        packets = self._packets()
        if self.mode == "blocking" and packets is None:
            # If one firewall took the rule, the counters would miss what it rejects.
            self._weaken()
            packets = self._packets()
        self._packets_seen = packets or 0

    def unblock(self) -> None:
        if self.mode == "blocking":
            self._firewalls(f"-F {_CHAIN}")

    def new_packets(self) -> int | None:
        """Returns how many packets the app has tried to send beyond loopback since the last call.

        None if nobody can tell, as when netd rebuilt its rules. The guard is then up again,
        and in its next weaker mode if that has happened twice in a row.
        """
        earlier, packets = self._packets_seen, self._packets()
        self._losses_in_a_row = self._losses_in_a_row + 1 if packets is None else 0
        if self._losses_in_a_row == _MOST_LOSSES_IN_A_ROW:
            self._weaken()
        if packets is None:
            self.watch(self._uid)
            return None
        self._packets_seen = packets
        return max(packets - earlier, 0)

    def _weaken(self) -> None:
        self.unblock()
        self._losses_in_a_row = 0
        if self.mode == "blocking":
            self.mode = "detecting"
        else:
            self.mode, self.why_unarmed = "unarmed", _NO_COUNTERS

    def _arm(self, journal: Journal) -> Mode:
        connectivity, traffic = self._phone.outputs(
            [
                "dumpsys connectivity | grep 'Active default network'",
                "dumpsys netstats detail | grep 'UID stats'",
            ]
        )
        if connectivity.endswith("none"):
            # With no route a connect fails before any rule or counter sees it.
            self.why_unarmed = "the phone is on no network"
            return "unarmed"
        if self._phone.is_rooted:
            journal.record(map(_chain_removal, FIREWALLS))
            return "blocking"
        if traffic:
            return "detecting"
        self.why_unarmed = _NO_COUNTERS
        return "unarmed"

    def _block(self) -> None:
        rule = f"-A {_CHAIN} -m owner --uid-owner {self._uid} ! -o lo -j REJECT"
        self._firewalls(f"-N {_CHAIN}", f"-F {_CHAIN}", rule, f"-D {_JUMP}", f"-I {_JUMP}")

    def _packets(self) -> int | None:
        if self.mode == "blocking":
            listings = self._phone.outputs(
                [f"{it} -C {_JUMP} && {it} -L {_CHAIN} -v -n -x" for it in FIREWALLS], root=True
            )
            is_up = all("REJECT" in listing for listing in listings)
            return sum(map(parse_rejected_packets, listings)) if is_up else None
        if self.mode == "detecting":
            _, dump = self._phone.outputs(["dumpsys netstats --poll", "dumpsys netstats detail"])
            return parse_sent_packets(dump, self._uid) if "UID stats:" in dump else None
        return 0

    def _firewalls(self, *commands: str) -> None:
        scripts = [f"{firewall} {command}" for command in commands for firewall in FIREWALLS]
        self._phone.outputs(scripts, root=True)


def parse_rejected_packets(listing: str) -> int:
    return sum(map(int, re.findall(r"^\s*(\d+)\s+\d+\s+REJECT\b", listing, re.MULTILINE)))


def parse_sent_packets(dump: str, uid: int) -> int:
    """Sums a uid's untagged packets. Tagged rows repeat those, and loopback is in neither."""
    sent, counts = 0, False
    for line in dump.partition("UID stats:")[2].splitlines():
        if "ident=" in line:
            counts = re.search(rf" uid={uid} set=\w+ tag=0x0\b", line) is not None
        elif counts and (bucket := re.search(r"\btp=(\d+)", line)):
            sent += int(bucket[1])
    return sent


def _chain_removal(firewall: str) -> Undo:
    commands = (f"-D {_JUMP}", f"-F {_CHAIN}", f"-X {_CHAIN}")
    return Undo(
        step="network guard",
        script="; ".join(f"{firewall} {command}" for command in commands),
        read=f"{firewall} -L {_CHAIN} -n",
        original="",
        root=True,
        ends_with_reboot=True,
    )
