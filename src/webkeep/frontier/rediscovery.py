"""What happens when a crawl meets a URL again.

Answers arrive in no fixed order, so the first way to a URL is not always the best one. These rules
make the set of captured URLs the same whichever came first.
"""

from webkeep.frontier.entry import PENDING, Change, Discovery, Finished, Outcome, State
from webkeep.model.exchange import Cause, Zone
from webkeep.model.links import DOCUMENTS, REQUISITES, Kind
from webkeep.policy.commands import names_a_file

_READ_BY_KIND = frozenset({Kind.STYLE, Kind.SCRIPT, Kind.MANIFEST})


def reconsider(
    url: str, old: Discovery, outcome: Outcome, new: Discovery, depth_matters: bool
) -> Discovery | None:
    """The way in which the URL is to be fetched after all, or None if nothing changes."""
    if outcome.state is State.SKIPPED:
        return new if _lifts(outcome.reason, old, new) else None
    if url in new.redirects:
        return new  # A redirect came back to it, most likely after setting a cookie.
    is_pending = outcome.state in PENDING
    is_redirect = 300 <= (outcome.status or 0) < 400
    may_have_links = is_pending or is_redirect or (outcome.is_html and (outcome.status or 0) < 300)
    better = old
    if new.is_seed and not old.is_seed:
        better = new
    if may_have_links and depth_matters and new.depth < old.depth:
        better = better._replace(depth=new.depth)
    # A site may answer a script with data where it gives a reader a page.
    may_be_a_page = may_have_links or (old.options.destination == "empty" and not names_a_file(url))
    if may_be_a_page and new.kind in DOCUMENTS and old.kind not in DOCUMENTS:
        kind = Kind.FRAME if is_pending and old.kind in REQUISITES else new.kind
        better = better._replace(kind=kind, nesting=min(old.nesting, new.nesting), options=new.options)
    if new.hint and not old.hint and (is_pending or outcome.change == Change.NOT_DUE):
        better = better._replace(hint=new.hint)
    if is_pending:
        if old.is_aside and not new.is_aside:
            better = better._replace(is_aside=False, via=new.via, hops=new.hops)
        if new.kind in REQUISITES and old.kind not in REQUISITES:
            better = better._replace(kind=Kind.FRAME if new.kind is Kind.ASSET else new.kind)
        elif (old.kind, new.kind) == (Kind.NOFOLLOW, Kind.PAGE) or (
            old.kind is Kind.ASSET and new.kind in _READ_BY_KIND
        ):
            better = better._replace(kind=new.kind, options=new.options)
        if old.reach is Zone.PUBLIC and new.reach is not Zone.PUBLIC:
            better = better._replace(reach=new.reach, via=new.via, hops=new.hops)
    return None if better == old else better


def is_outdated(finished: Finished, now: Discovery, depth_matters: bool) -> bool:
    """Whether a better way to it turned up while it was in hand, so that it must be fetched again."""
    (_, url, then), outcome = finished
    return now != then and reconsider(url, then, outcome, now, depth_matters) is not None


def _lifts(reason: str | None, old: Discovery, new: Discovery) -> bool:
    if reason == Cause.LOCAL_ADDRESS.value:
        return new.reach not in (old.reach, Zone.PUBLIC)
    if reason == Cause.ROBOTS.value:  # With `--robots obey` the answer will be the same.
        return (new.is_seed and not old.is_seed) or (new.kind in REQUISITES and old.kind not in REQUISITES)
    return reason != Cause.ENDLESS.value
