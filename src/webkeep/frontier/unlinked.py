"""Finds what an earlier crawl had and nothing leads to any more.

That a crawl never met a URL is no evidence: the way to it may have failed, or been left out of a sample.
The page that led to it must have been read whole and be different now, or be gone itself.
"""

from collections import defaultdict

from sqlalchemy import Connection, insert, literal, select

from webkeep.db.schema import entries, renders
from webkeep.frontier.entry import Change, State, fingerprint_of
from webkeep.frontier.renders import RenderState

UNLINKED = "nothing leads to it any more"
_BATCH = 5000
_c, _r = entries.c, renders.c


def note_what_is_gone(connection: Connection, earlier_id: int, crawl_id: int) -> None:
    now = entries.alias()
    met = select(now.c.id).where(now.c.crawl_id == crawl_id, now.c.fingerprint == _c.fingerprint)
    was_good = (_c.crawl_id == earlier_id) & _c.status.between(200, 399)
    # A link may have moved to a page that could not be read this time.
    unread = met.where(now.c.state.in_([State.FAILED, State.PARTIAL]), now.c.state != _c.state)
    doubtful = set(connection.scalars(select(_c.host).where(was_good, _c.is_html, unread.exists())))
    below: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
    unmet = select(_c.id, _c.url, _c.host, _c.via, _c.redirects).where(was_good, ~met.exists())
    for id_, url, host, via, redirects in connection.execute(unmet):
        if (source := redirects.split()[-1] if redirects else via) and host not in doubtful:
            below[source].append((id_, url))

    sources = [source for source in below if _has_dropped_links(connection, source, earlier_id, crawl_id)]
    gone: list[int] = []
    while sources:
        for id_, url in below.pop(sources.pop(), ()):
            gone.append(id_)
            sources.append(url)
    outcome = {"state": State.SKIPPED.value, "reason": UNLINKED, "change": Change.GONE.value}
    values = {"crawl_id": crawl_id, **outcome}
    kept = [column for column in _c if column.name not in ("id", "status", "detail", *values)]
    lost = select(*kept, *map(literal, values.values())).where(_c.status < 300)
    for start in range(0, len(gone), _BATCH):
        some = lost.where(_c.id.in_(gone[start : start + _BATCH]))
        connection.execute(insert(entries).from_select([*(column.name for column in kept), *values], some))


def _has_dropped_links(connection: Connection, url: str, earlier_id: int, crawl_id: int) -> bool:
    keys = [fingerprint_of(url), fingerprint_of(url, as_a_phone=True)]
    is_different = _c.change.in_([Change.CHANGED, Change.GONE]) & _c.state.in_([State.DONE, State.DEAD])
    changed = select(_c.change).where(_c.crawl_id == crawl_id, _c.fingerprint.in_(keys), is_different)
    change = connection.scalar(changed)
    if change != Change.CHANGED:
        return change is not None
    # If the browser found its links last time, only a whole rendering shows that they are gone.
    of_page = select(_r.id).where(_r.fingerprint.in_(keys))
    needed_one = of_page.where(_r.crawl_id == earlier_id, _r.found_more | (_r.state == RenderState.UNCHANGED))
    had_one = of_page.where(_r.crawl_id == crawl_id, _r.state == RenderState.RENDERED, _r.problem.is_(None))
    return not connection.scalar(needed_one.limit(1)) or bool(connection.scalar(had_one.limit(1)))
