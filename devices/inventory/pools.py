"""Names the pool of a phone: phones of one model and OS, whose timings can be compared."""

import re

from devices.protocol.messages import Profile


def pool_of(profile: Profile) -> str:
    words = re.findall(r"[\w.+]+", f"{profile.model} android {profile.android}".lower())
    name = "-".join(words)
    # No word holds a colon, so no hardware can be named into a virtual pool.
    return f"virtual:{name}" if profile.virtual else name
