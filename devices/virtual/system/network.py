"""The phone's loopback ports, its firewall, and the traffic that it counts for each app."""

import errno
import socket
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from devices.virtual.system.streams import os_error

BUILT_IN_CHAINS = ("INPUT", "FORWARD", "OUTPUT")
VERDICTS = ("ACCEPT", "DROP", "REJECT", "RETURN")
SYN_BYTES = 60
CALL_BYTES = 1400


@dataclass
class FirewallRule:
    target: str
    uid: int | None = None
    interface: str = ""  # "lo", or "!lo" for every other.
    not_from: str = ""
    port: int | None = None
    packets: int = field(default=0, compare=False)

    def matches(self, uid: int, interface: str) -> bool:
        named = self.interface.removeprefix("!") == interface
        on_interface = not self.interface or named != self.interface.startswith("!")
        return on_interface and self.uid in (None, uid)


class Firewall:
    def __init__(self) -> None:
        self.chains: dict[str, list[FirewallRule]] = {name: [] for name in BUILT_IN_CHAINS}

    def lets_out(self, uid: int, interface: str) -> bool:
        return self._judge("OUTPUT", uid, interface) in ("ACCEPT", "RETURN")

    def lets_in(self, interface: str, port: int) -> bool:
        rules = (it for it in self.chains["INPUT"] if it.not_from != interface)
        return next((it.target for it in rules if it.port in (None, port)), "ACCEPT") == "ACCEPT"

    def _judge(self, chain: str, uid: int, interface: str) -> str:
        for rule in self.chains[chain]:
            if rule.matches(uid, interface):
                rule.packets += 1
                if rule.target in VERDICTS:
                    return rule.target
                if (verdict := self._judge(rule.target, uid, interface)) != "RETURN":
                    return verdict
        return "RETURN"


class Reverse(NamedTuple):
    host_port: int
    on_every_interface: bool


class Network:
    def __init__(self) -> None:
        self.firewalls = {"iptables": Firewall(), "ip6tables": Firewall()}
        self.listeners: dict[int, Callable[[], socket.socket]] = {}
        self.exposed_ports: set[int] = set()
        """Those on which a server has listened while Wi-Fi could reach it."""
        self.reverses: dict[int, Reverse] = {}  # By the phone's port.
        self.calls: Counter[int] = Counter()  # By uid.
        self.polled_calls: Counter[int] = Counter()

    def is_taken(self, port: int) -> bool:
        return port in self.listeners or port in self.reverses

    def free_port(self) -> int:
        return next(port for port in range(37_000, 61_000) if not self.is_taken(port))

    def connect(self, port: int, uid: int) -> socket.socket:
        firewall = self.firewalls["iptables"]
        if not (
            self.is_taken(port) and firewall.lets_out(uid, "lo") and firewall.lets_in("lo", port)
        ):
            raise os_error(errno.ECONNREFUSED)
        if port in self.reverses:
            # The adb server is on this machine, so its port can be reached without the detour.
            return connect_to_host(self.reverses[port].host_port)
        return self.listeners[port]()

    def call_live_host(self, uid: int) -> bool:
        got_through = self.firewalls["iptables"].lets_out(uid, "wlan0")
        if got_through:
            self.calls[uid] += 1
        return got_through


def connect_to_host(port: int) -> socket.socket:
    connection = socket.create_connection(("127.0.0.1", port), timeout=30)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection
