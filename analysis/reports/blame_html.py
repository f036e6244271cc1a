"""A blame as HTML: the suspects, the flame graph, and each path's evidence."""

import base64
import hashlib
from collections.abc import Mapping

from analysis.blame.findings import Blame
from analysis.reports import blame_plots, blame_wording, templating
from analysis.traces.phrases import duration

MAX_UNMATCHED = 50


def render_blame(
    blame: Blame, *, key: str = "blame", downloads: Mapping[str, str] | None = None
) -> str:
    """Escaped, and without inline style or script.

    It needs `pacegate/report.css` and `blame.css`, and `blame.js` for zoom, search and the arrow
    keys. Each blame on a page needs its own `key`. `downloads` are addresses by label.
    """
    named = (blame.suspects or blame.leads)[: blame_plots.MAX_SUSPECTS]
    return templating.render(
        "blame.html",
        blame=blame,
        key=key,
        downloads=downloads or {},
        named=named,
        ranks={suspect.index: rank for rank, suspect in enumerate(named, start=1)},
        frames=blame_plots.plot_frames(blame),
        plots=blame_plots,
        words=blame_wording,
        duration=duration,
        max_unmatched=MAX_UNMATCHED,
    )


def render_page(blame: Blame, downloads: Mapping[str, str] | None = None) -> str:
    """A page that stands alone."""
    script, script_source = inline_script()
    return templating.render(
        "blame_page.html",
        stylesheet=templating.static_file("report.css") + templating.static_file("blame.css"),
        script=script,
        script_source=script_source,
        body=render_blame(blame, downloads=downloads),
    )


def inline_script() -> tuple[str, str]:
    """The graph's script, and the `script-src` that lets a page run it and no other."""
    script = templating.static_file("blame.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return script, f"'sha256-{digest}'"
