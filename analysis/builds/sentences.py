"""Words what changed between two builds."""

from analysis.builds.diff import ApkChange, ApkDiff, Part

PART_NAMES: dict[Part, str] = {
    "dex": "dex",
    "native": "native libraries",
    "resources": "resources",
    "assets": "assets",
    "other": "other files",
}

# Any commit moves the sizes a little, and a comment on each would soon go unread.
_NOTABLE_PROFILE_LOSS = 0.1
_NOTABLE_GROWTH = 0.02
_NOTABLE_GROWTH_BYTES = 100_000


def notable_changes(diff: ApkDiff) -> list[str]:
    """Returns a sentence for each change that can make the app slower."""
    sentences = [describe_change(change) for change in diff.changes if _is_notable(change)]
    growth = diff.size.after - diff.size.before
    if growth >= max(_NOTABLE_GROWTH * diff.size.before, _NOTABLE_GROWTH_BYTES):
        sentences.append(describe_size(diff))
    return sentences


def describe_size(diff: ApkDiff) -> str:
    before, after = diff.size.before, diff.size.after
    if before == after:
        return f"The build is still {size_words(after)}."
    growths = {part: sizes.after - sizes.before for part, sizes in diff.parts.items()}
    part = max(growths, key=lambda it: growths[it] * (after - before))
    most = f", most of all its {PART_NAMES[part]}" if growths[part] * (after - before) > 0 else ""
    verb = "grew" if after > before else "shrank"
    return f"The build {verb} by {size_words(abs(after - before))} to {size_words(after)}{most}."


def describe_change(change: ApkChange) -> str:
    """Words a change that is not to an entry."""
    if change.kind == "manifest":
        return (
            f"In the manifest, {change.name} is now {change.after or 'unset'}, "
            f"not {change.before or 'unset'}."
        )
    if change.kind == "baseline_profile":
        if change.after is None:
            return "The baseline profile is missing, so less code is compiled at install."
        sizes = (size_words(int(it or 0)) for it in (change.before, change.after))
        return "The baseline profile shrank from {} to {}.".format(*sizes)
    noun = "content provider" if change.kind == "provider" else "start-up initializer"
    return f"The {noun} {change.name} is {'new' if change.before is None else 'gone'}."


def size_words(size_bytes: int | None, *, signed: bool = False) -> str:
    if size_bytes is None:
        return "none"
    sign = "+" if signed and size_bytes else ""
    for unit, scale in (("MB", 10**6), ("kB", 10**3)):
        if abs(size_bytes) >= scale:
            return f"{size_bytes / scale:{sign},.1f} {unit}"
    return f"{size_bytes:{sign}} B"


def _is_notable(change: ApkChange) -> bool:
    if change.kind == "baseline_profile":
        return -change.growth_bytes >= _NOTABLE_PROFILE_LOSS * int(change.before or 0)
    if change.kind in ("provider", "initializer"):
        return change.before is None
    return change.kind == "manifest"
