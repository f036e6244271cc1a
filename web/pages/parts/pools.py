"""The table of scenario by phone model, on the pages of a job and of its commit."""

from collections.abc import Sequence

from analysis.reports.comparison.pools import pool_table
from scheduler.jobs.pool_groups import pool_results
from scheduler.models import Job


def pools_context(jobs: Sequence[Job]) -> dict[str, object]:
    if not (pools := pool_results(jobs)):
        return {}
    table = pool_table(pools)
    rows = [("All", table.totals), *table.rows]
    return {
        "pool_table": table,
        "pool_rows": [(label, list(zip(pools, cells, strict=True))) for label, cells in rows],
    }
