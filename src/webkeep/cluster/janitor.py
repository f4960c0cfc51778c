"""Frees what is held in the name of nodes that are gone."""

import logging

from sqlalchemy import text

from webkeep.db.catalog import Catalog
from webkeep.db.cluster import NOW

MOST_STRIKES = 3
KILLS_WORKERS = "set aside, since workers died of it"

_IS_GONE = f"(id = :leaver OR seen < {NOW.name} - :lease)"
# A frozen node's transaction would keep its locks.
_CUT_OFF = text(
    f"""SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = current_user
    AND application_name IN (SELECT client FROM members WHERE {_IS_GONE} AND client != :own)"""
)
_DISMISS = text(
    f"""DELETE FROM members WHERE id IN (SELECT id FROM members WHERE {_IS_GONE} FOR UPDATE SKIP LOCKED)
    RETURNING id, name"""
)
_IS_ORPHAN = "holder IS NOT NULL AND holder NOT IN (SELECT id FROM members)"
_ORPHANED = f"id = ANY(ARRAY(SELECT id FROM {{}} WHERE {_IS_ORPHAN} FOR UPDATE SKIP LOCKED))"
# A strike counts a node that died holding the row. The first is given here. Later ones are given as the row
# is started, and taken back if its node leaves without blame.
_STRIKES = "CASE WHEN holder = :blameless THEN nullif(strikes - 1, 0) ELSE greatest(strikes, 1) END"
_IS_GUILTY = f"strikes >= {MOST_STRIKES} AND holder != :blameless"
_FREE_ENTRIES = text(
    f"""WITH freed AS (
        UPDATE entries SET holder = NULL, strikes = {_STRIKES},
            state = CASE WHEN {_IS_GUILTY} THEN 'failed' ELSE 'queued' END,
            reason = CASE WHEN {_IS_GUILTY} THEN :reason END
        WHERE {_ORPHANED.format("entries")} RETURNING crawl_id, host, kind, state, url
    ), refunded AS (
        INSERT INTO allowances SELECT runs.id, coalesce(host, ''), -count(*), {NOW.name}
        FROM freed JOIN runs USING (crawl_id) WHERE kind IN ('page', 'nofollow') AND stage != 'ended'
        GROUP BY runs.id, ROLLUP (host) ORDER BY 1, 2
        ON CONFLICT (run_id, host) DO UPDATE SET drawn = greatest(allowances.drawn + excluded.drawn, 0)
    ) SELECT url FROM freed WHERE state = 'failed'"""
)
_FREE_RENDERS = text(
    f"""UPDATE renders SET holder = NULL, strikes = {_STRIKES}, is_audit = NULL, found_more = NULL,
        problem = CASE WHEN {_IS_GUILTY} THEN :reason END,
        state = CASE WHEN {_IS_GUILTY} THEN 'rendered' WHEN state IN ('claimed', 'unchanged') THEN 'waiting'
            WHEN state IN ('taken', 'rendered') THEN 'due' ELSE state END
    WHERE {_ORPHANED.format("renders")}"""
)
_TIDY = [
    text(f"DELETE FROM robots WHERE {_IS_ORPHAN}"),
    text(
        """UPDATE paces
        SET busy = ARRAY(SELECT id FROM unnest(busy) AS id WHERE id IN (SELECT id FROM members))
        WHERE host IN (
            SELECT host FROM paces WHERE NOT busy <@ ARRAY(SELECT id FROM members) FOR UPDATE SKIP LOCKED
        )"""
    ),
    text(
        f"""DELETE FROM paces WHERE host IN (
            SELECT host FROM paces WHERE busy = '{{}}' AND next_start < {NOW.name} - 10 FOR UPDATE SKIP LOCKED
        )"""
    ),
]
_log = logging.getLogger(__name__)


def tidy_up(
    catalog: Catalog, own_client: str, lease: float, leaver: int = 0, is_to_blame: bool = False
) -> None:
    """`leaver` is a member that goes of its own accord."""
    values = {"blameless": 0 if is_to_blame else leaver, "reason": KILLS_WORKERS}
    with catalog.read() as connection:
        connection.execute(_CUT_OFF, {"own": own_client, "leaver": leaver, "lease": lease})
        for id_, name in connection.execute(_DISMISS, {"leaver": leaver, "lease": lease}).all():
            if id_ != leaver:
                _log.warning("Worker %s is gone. Its work goes to the others.", name)
        for url in connection.scalars(_FREE_ENTRIES, values).all():
            _log.error("%s keeps crashing workers, so it is set aside.", url)
        connection.execute(_FREE_RENDERS, values)
        for statement in _TIDY:
            connection.execute(statement)
