"""`iptables` and `ip6tables`: the filter table, with matches by owner, interface and TCP port."""

from devices.virtual.system.network import (
    BUILT_IN_CHAINS,
    SYN_BYTES,
    VERDICTS,
    Firewall,
    FirewallRule,
)
from devices.virtual.system.process import ROOT_UID, Exit, Process

_NO_CHAIN = "No chain/target/match by that name."


class _IptablesError(Exception):
    pass


def iptables(process: Process) -> str:
    if process.uid != ROOT_UID:
        raise Exit(
            f"{process.name} v1.8.7 (legacy): can't initialize {process.name} table `filter': "
            "Permission denied (you must be root)",
            3,
        )
    firewall = process.android.network.firewalls[process.name]
    words = [word for word in process.arguments if word not in ("-w", "-n", "-v", "-x")]
    try:
        match words:
            case ["-N", chain]:
                _create(firewall, chain)
            case [_, chain, *_] if chain not in firewall.chains:
                raise _IptablesError(_NO_CHAIN)
            case ["-L", *chains]:
                shown = chains or firewall.chains
                return "\n".join(_listing(process, firewall, chain) for chain in shown)
            case ["-F", chain]:
                firewall.chains[chain].clear()
            case ["-X", chain]:
                _delete(firewall, chain)
            case ["-A" | "-I" | "-D" | "-C" as verb, chain, *rule]:
                _edit(firewall, verb, firewall.chains[chain], rule)
            case _:
                raise ValueError(" ".join(words))
    except _IptablesError as refusal:
        raise Exit(f"{process.name}: {refusal}") from None
    except ValueError as error:
        raise Exit(f'{process.name} v1.8.7 (legacy): unknown option "{error}"', 2) from None
    return ""


def _create(firewall: Firewall, chain: str) -> None:
    if chain in firewall.chains:
        raise _IptablesError("Chain already exists.")
    firewall.chains[chain] = []


def _delete(firewall: Firewall, chain: str) -> None:
    if chain in BUILT_IN_CHAINS:
        raise _IptablesError("Invalid argument.")
    if _references(firewall, chain):
        raise _IptablesError("Too many links.")
    if firewall.chains[chain]:
        raise _IptablesError("Directory not empty.")
    del firewall.chains[chain]


def _references(firewall: Firewall, chain: str) -> int:
    return sum(rule.target == chain for rules in firewall.chains.values() for rule in rules)


def _edit(firewall: Firewall, verb: str, rules: list[FirewallRule], words: list[str]) -> None:
    position = len(rules) if verb == "-A" else 0
    if verb == "-I" and words and words[0].isdecimal():
        position, words = int(words[0]) - 1, words[1:]
    rule = _read_rule(words)
    if rule.target not in (*VERDICTS, *firewall.chains) or rule.target in BUILT_IN_CHAINS:
        raise _IptablesError(_NO_CHAIN)
    if verb in ("-A", "-I"):
        rules.insert(position, rule)
    elif rule not in rules:
        raise _IptablesError("Bad rule (does a matching rule exist in that chain?).")
    elif verb == "-D":
        rules.remove(rule)


def _read_rule(words: list[str]) -> FirewallRule:
    rule = FirewallRule(target="")
    while words:
        match words:
            case ["-m", "owner", "--uid-owner", uid, *words]:
                rule.uid = int(uid)
            case ["-o", interface, *words]:
                rule.interface = interface
            case ["!", "-o", interface, *words]:
                rule.interface = f"!{interface}"
            case ["!", "-i", interface, *words]:
                rule.not_from = interface
            case ["-p", "tcp", "--dport", port, *words]:
                rule.port = int(port)
            case ["-j", target, *words]:
                rule.target = target
            case _:
                raise ValueError(words[0])
    return rule


def _listing(process: Process, firewall: Firewall, chain: str) -> str:
    built_in = chain in BUILT_IN_CHAINS
    about = "policy ACCEPT" if built_in else f"{_references(firewall, chain)} references"
    anywhere, icmp = ("::/0", "icmp6") if process.name == "ip6tables" else ("0.0.0.0/0", "icmp")

    def row(counts: tuple[object, object], target: str, links: tuple[str, str], rest: str) -> str:
        protocol = "prot opt" if target == "target" else "all  -- "
        if "-v" not in process.arguments:
            return f"{target:10} {protocol} {rest}\n"
        counted = f"{counts[0]:>8} {counts[1]:>8}"
        return f"{counted} {target:10} {protocol} {links[0]:6} {links[1]:7} {rest}\n"

    text = f"Chain {chain} ({about})\n"
    text += row(("pkts", "bytes"), "target", ("in", "out"), f"{'source':20} destination")
    for rule in firewall.chains[chain]:
        owner = "" if rule.uid is None else f" owner UID match {rule.uid}"
        reply = f" reject-with {icmp}-port-unreachable" if rule.target == "REJECT" else ""
        counts = rule.packets, rule.packets * SYN_BYTES
        rest = f"{anywhere:20} {anywhere:20}{owner}{reply}"
        text += row(counts, rule.target, ("*", rule.interface or "*"), rest)
    return text
