"""A blame as HTML: the suspects, the flame graph, and each path's evidence."""

import base64
import hashlib
from collections.abc import Mapping

from analysis.blame.findings import Blame
from analysis.reports import jinja
from analysis.reports.blame import plots, wording
from analysis.traces.diff.phrases import duration

MAX_UNMATCHED = 50


def render_blame(
    blame: Blame, *, key: str = "blame", downloads: Mapping[str, str] | None = None
) -> str:
    """Returns escaped HTML, without inline style or script.

    It needs `pacegate/report.css` and `blame.css`, and `blame.js` for zoom, search and the arrow
    keys. Each blame on a page needs its own `key`. `downloads` are addresses by label.
    """
    named = (blame.suspects or blame.leads)[: plots.MAX_SUSPECTS]
    return jinja.render(
        "blame.html",
        blame=blame,
        key=key,
        downloads=downloads or {},
        named=named,
        ranks={suspect.index: rank for rank, suspect in enumerate(named, start=1)},
        frames=plots.plot_frames(blame),
        heats=plots.heats(blame) if blame.sampled else None,
        plots=plots,
        words=wording,
        duration=duration,
        max_unmatched=MAX_UNMATCHED,
    )


def render_page(blame: Blame, downloads: Mapping[str, str] | None = None) -> str:
    script, script_source = inline_script()
    return jinja.render(
        "blame_page.html",
        stylesheet=jinja.static_file("report.css") + jinja.static_file("blame.css"),
        script=script,
        script_source=script_source,
        body=render_blame(blame, downloads=downloads),
    )


def inline_script() -> tuple[str, str]:
    """The graph's script, and the `script-src` that lets a page run it and no other."""
    script = jinja.static_file("blame.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return script, f"'sha256-{digest}'"
