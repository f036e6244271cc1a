"""Drops the kernel's page cache, so that a cold start reads its files from storage."""

from devices.android.phone import Phone

PAGE_CACHE = "page cache"

_DROPPED = "dropped"
_AS_ROOT = f"echo 3 >/proc/sys/vm/drop_caches && echo {_DROPPED}"
# From Android 12, init.rc drops it for the shell user, and then sets the property back to 0.
_THROUGH_INIT = (
    'tries=50; setprop perf.drop_caches 3 && while [ "$tries" -gt 0 ]; do '
    f'[ "$(getprop perf.drop_caches)" = 0 ] && echo {_DROPPED} && break; '
    "tries=$((tries - 1)); sleep 0.1; done"
)


def drop_page_cache(phone: Phone) -> bool:
    """Drops the page cache, and returns whether the phone confirmed it."""
    script = _AS_ROOT if phone.is_rooted else _THROUGH_INIT
    return phone.outputs([script], root=True) == [_DROPPED]
