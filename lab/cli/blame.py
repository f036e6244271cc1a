"""Runs blame on files, and prints the result."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from analysis.blame.call_stacks.csv_file import HEADER_HINT, StackFile, join_files, read_stacks
from analysis.blame.call_stacks.profiles.files import profile_files, read_profiles
from analysis.blame.call_stacks.profiles.ranking import blame_profiles
from analysis.blame.call_stacks.profiles.table import ProfiledSide
from analysis.blame.call_stacks.stacks import Stack, renamed, stacks_of
from analysis.blame.contract_check import blame_stacks, check_contract, check_stacks
from analysis.blame.contracts import Contract, bless, read_contract
from analysis.blame.deobfuscation import restore_names
from analysis.blame.findings import Blame
from analysis.blame.ranking import blame
from analysis.errors import BadInput
from analysis.formats.r8.mapping import read_mapping
from analysis.formats.text import NotText, decode, read_bytes
from analysis.reports.blame.folded import render_folded
from analysis.reports.blame.html import render_page
from analysis.reports.blame.terminal import render_terminal
from analysis.stats.samples import Side
from analysis.traces.identity import NO_RULES, TraceRules
from analysis.traces.readers import NotATrace, read_iterations
from analysis.traces.spans import Iteration
from analysis.traces.threads.app_view import app_view, has_process, started_package
from devices.suite.reader import read_suite
from lab.cli.out_folder import write_out
from lab.cli.terminal import ExitCode, print_json, print_note, print_warning, stdout

PAGE = "blame.html"


class BlameInput(NamedTuple):
    path: Path
    mapping: Path | None


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Spans form no cycles, and searching millions of them for one takes a fifth of the time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@_collector_paused()
def blame_files(
    expected: BlameInput,
    measured: BlameInput,
    *,
    is_contract: bool,
    suite: Path | None,
    package: str | None = None,
) -> Blame:
    rules = read_suite(suite, print_warning).traces.rules() if suite else NO_RULES
    if _has_profiles(expected) or _has_profiles(measured):
        if is_contract:
            raise BadInput("A contract cannot be checked on profiles. Give BEFORE and AFTER.")
        return blame_profiles(_read_profiles(expected), _read_profiles(measured))
    if is_contract:
        contract = _read_contract(expected, rules)
        return _check(contract, _restored(_read_side(measured), measured), rules)
    before, after = _read_side(expected), _read_side(measured)
    if isinstance(before, StackFile) or isinstance(after, StackFile):
        old, new = _restored(before, expected), _restored(after, measured)
        return blame_stacks(_as_stacks(old, rules), _as_stacks(new, rules), rules)
    if package and not all(has_process(side, package) for side in (before, after)):
        raise BadInput(f"The traces name no process of {package}. `pacegate inspect` lists theirs.")
    if not package and (package := started_package(before, after)):
        print_note(f"Blaming {package}, which starts in these traces. --package names another.")
    before = _app_views(before, package, expected)
    return blame(before, _app_views(after, package, measured), rules)


def print_blame(found: Blame, *, out: Path | None, as_json: bool) -> ExitCode:
    if out:
        _write_reports(out, found)
    if as_json:
        print_json(found.model_dump(mode="json"))
    else:
        stdout.print(render_terminal(found), soft_wrap=True)
    if out:
        print_note(f"Report: {out / PAGE}")
    if found.suspects:
        return ExitCode.SOMETHING_WORSE
    return ExitCode.NOTHING_WORSE if found.is_clean else ExitCode.NO_VERDICT


def _has_profiles(source: BlameInput) -> bool:
    return bool(profile_files(source.path))


def _read_profiles(source: BlameInput) -> ProfiledSide:
    mapping = read_mapping(source.mapping) if source.mapping else None
    return read_profiles(source.path, mapping, print_warning)


def _check(contract: Contract, after: list[Iteration] | StackFile, rules: TraceRules) -> Blame:
    if isinstance(after, StackFile):
        return check_stacks(contract, after.stacks, rules)
    return check_contract(contract, after, rules)


def _read_contract(source: BlameInput, rules: TraceRules) -> Contract:
    try:
        return bless(_read_traces(source), rules)
    except NotATrace:
        path = source.path
    if source.mapping:
        raise BadInput(f"{path} holds no traces to restore names in. Leave out --before-mapping.")
    return read_contract(read_bytes(path), str(path), rules, lambda n: read_bytes(path.parent / n))


def _read_side(source: BlameInput) -> list[Iteration] | StackFile:
    try:
        found = _read_folder_of_tables(source.path)
        if found is None:
            return read_iterations(source.path, print_warning)
    except NotATrace as error:
        found = _read_table(source.path)
        if found is None:
            raise BadInput(f"{error} Blame also reads {HEADER_HINT}.") from None
    for warning in found.warnings:
        print_warning(warning)
    return found


def _restored(side: list[Iteration] | StackFile, source: BlameInput) -> list[Iteration] | StackFile:
    if not source.mapping:
        return side
    mapping = read_mapping(source.mapping)
    if isinstance(side, StackFile):
        return StackFile(renamed(side.stacks, mapping.restore_name))
    return restore_names(side, mapping)


def _app_views(side: list[Iteration], package: str | None, source: BlameInput) -> list[Iteration]:
    mapping = read_mapping(source.mapping) if source.mapping else None
    views = [[app_view(trace, package, mapping) for trace in iteration] for iteration in side]
    return restore_names(views, mapping) if mapping else views


def _read_traces(source: BlameInput) -> list[Iteration]:
    iterations = read_iterations(source.path, print_warning)
    return restore_names(iterations, read_mapping(source.mapping)) if source.mapping else iterations


def _read_folder_of_tables(path: Path) -> StackFile | None:
    """Reads a folder of CSV files of call stacks. Returns None if it holds anything else."""
    files = sorted(file for file in path.rglob("[!.]*") if file.is_file())
    if not files or any(file.suffix.lower() not in (".csv", ".tsv") for file in files):
        return None
    tables = [table for file in files if (table := _read_table(file))]
    return join_files(tables, str(path)) if len(tables) == len(files) else None


def _read_table(path: Path) -> StackFile | None:
    try:
        return read_stacks(decode(read_bytes(path), str(path)), str(path))
    except NotText:
        return None


def _as_stacks(side: list[Iteration] | StackFile, rules: TraceRules) -> list[Stack]:
    return side.stacks if isinstance(side, StackFile) else stacks_of(side, rules)


def _write_reports(folder: Path, found: Blame) -> None:
    reports = {f"{side}.folded": render_folded(found, side) for side in Side}
    write_out(folder, reports | {PAGE: render_page(found, {name: name for name in reports})})
