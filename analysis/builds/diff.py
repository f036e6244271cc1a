"""Compares two builds' contents."""

from collections.abc import Iterator, Mapping
from typing import Literal, get_args

from analysis.builds.contents import BuildContents
from analysis.formats.apk.single import BASELINE_PROFILE, DEX, NATIVE_LIBRARY
from analysis.values import Value

EntryKind = Literal["added", "removed", "size"]
StartupKind = Literal["baseline_profile", "provider", "initializer", "manifest"]
Part = Literal["dex", "native", "resources", "assets", "other"]


class Sizes(Value):
    before: int
    after: int


class ApkChange(Value):
    kind: EntryKind | StartupKind
    name: str
    before: int | str | None
    after: int | str | None
    """With `before`: unpacked bytes for an entry or the baseline profile, a provider's
    authorities, the provider that runs an initializer, or a setting. Null where it is absent."""

    @property
    def is_entry(self) -> bool:
        return self.kind in get_args(EntryKind)

    @property
    def growth_bytes(self) -> int:
        before, after = (it if isinstance(it, int) else 0 for it in (self.before, self.after))
        return after - before


class ApkDiff(Value):
    size: Sizes
    """Of the APK's file, or of all its splits, in bytes."""
    parts: dict[Part, Sizes]
    """Unpacked bytes."""
    changes: tuple[ApkChange, ...]
    """What bears on speed, and then the entries, by how much each changed."""
    entries_left_out: int = 0
    """A job keeps only the entries that changed most."""

    def added(self, kind: StartupKind) -> list[str]:
        return [it.name for it in self.changes if it.kind == kind and it.before is None]

    def with_largest_entries(self, most: int) -> "ApkDiff":
        kept = sum(not change.is_entry for change in self.changes) + most
        left_out = self.entries_left_out + len(self.changes[kept:])
        return self.model_copy(
            update={"changes": self.changes[:kept], "entries_left_out": left_out}
        )


def diff_builds(before: BuildContents, after: BuildContents) -> ApkDiff:
    entries = [
        ApkChange(
            kind="added" if old is None else "removed" if new is None else "size",
            name=name,
            before=old,
            after=new,
        )
        for name, old, new in _differences(before.entries, after.entries)
    ]
    sizes = _part_sizes(before), _part_sizes(after)
    return ApkDiff(
        size=Sizes(before=before.size_bytes, after=after.size_bytes),
        parts={part: Sizes(before=sizes[0][part], after=sizes[1][part]) for part in sizes[0]},
        changes=(
            *_startup_changes(before, after),
            *sorted(entries, key=lambda change: -abs(change.growth_bytes)),
        ),
    )


def _startup_changes(before: BuildContents, after: BuildContents) -> Iterator[ApkChange]:
    old_profile, new_profile = (side.entries.get(BASELINE_PROFILE) for side in (before, after))
    if old_profile is not None and (new_profile is None or new_profile < old_profile):
        yield ApkChange(
            kind="baseline_profile", name=BASELINE_PROFILE, before=old_profile, after=new_profile
        )
    components: dict[StartupKind, tuple[dict[str, str], dict[str, str]]] = {
        "initializer": (before.initializers, after.initializers),
        "provider": (before.providers, after.providers),
    }
    for kind, sides in components.items():
        for name, old, new in _differences(*sides):
            if None in (old, new):
                yield ApkChange(kind=kind, name=name, before=old, after=new)
    for name, was, now in _differences(before.settings, after.settings):
        yield ApkChange(kind="manifest", name=name, before=was, after=now)


def _differences(
    before: Mapping[str, int | str | None], after: Mapping[str, int | str | None]
) -> Iterator[tuple[str, int | str | None, int | str | None]]:
    for name in sorted({*before, *after}):
        if before.get(name) != after.get(name):
            yield name, before.get(name), after.get(name)


def _part_sizes(contents: BuildContents) -> dict[Part, int]:
    sizes: dict[Part, int] = dict.fromkeys(get_args(Part), 0)
    for name, size in contents.entries.items():
        sizes[_part_of(name.rpartition("!/")[2])] += size
    return sizes


def _part_of(name: str) -> Part:
    if DEX.fullmatch(name):
        return "dex"
    if NATIVE_LIBRARY.fullmatch(name):
        return "native"
    # Resource obfuscators, such as AndResGuard, rename res/ to r/.
    if name == "resources.arsc" or name.startswith(("res/", "r/")):
        return "resources"
    return "assets" if name.startswith("assets/") else "other"
