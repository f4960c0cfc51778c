"""What becomes of a URL that is met again."""

from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from webkeep.frontier.entry import Discovery, Entry, Finished, Outcome, State
from webkeep.frontier.rediscovery import is_outdated, reconsider
from webkeep.model.exchange import Cause, Zone
from webkeep.model.links import REQUISITES, Kind

URL = "http://site.test/a"
PAGE, FILE = Discovery(Kind.PAGE, depth=3), Discovery(Kind.ASSET, depth=3, nesting=1)
QUEUED, HTML, PICTURE = Outcome(State.QUEUED), Outcome(State.DONE, 200, True), Outcome(State.DONE, 200, False)
FORBIDDEN, LOCAL, ENDLESS = (
    Outcome(State.SKIPPED, reason=cause.value) for cause in (Cause.ROBOTS, Cause.LOCAL_ADDRESS, Cause.ENDLESS)
)


@pytest.mark.parametrize(
    ("old", "outcome", "new", "better"),
    [
        (PAGE, HTML, PAGE._replace(depth=1), PAGE._replace(depth=1)),
        (PAGE, HTML, PAGE._replace(depth=4), None),
        (PAGE, PICTURE, PAGE._replace(depth=1), None),
        (FILE, HTML, PAGE, PAGE),
        (FILE, PICTURE, PAGE, None),
        (FILE, QUEUED, PAGE, PAGE._replace(kind=Kind.FRAME)),
        (PAGE, QUEUED, FILE, PAGE._replace(kind=Kind.FRAME)),
        (FILE, QUEUED, FILE._replace(kind=Kind.STYLE), FILE._replace(kind=Kind.STYLE)),
        (PAGE._replace(kind=Kind.NOFOLLOW), QUEUED, PAGE, PAGE),
        (
            PAGE._replace(is_aside=True, via="x", hops="LLL"),
            QUEUED,
            PAGE._replace(via="y", hops="L"),
            PAGE._replace(via="y", hops="L"),
        ),
        (PAGE, HTML, PAGE._replace(redirects=(URL, "b")), PAGE._replace(redirects=(URL, "b"))),
        (PAGE, Outcome(State.SKIPPED, reason="out of scope"), FILE, FILE),
        (PAGE, FORBIDDEN, PAGE._replace(depth=1), None),
        (PAGE, FORBIDDEN, FILE, FILE),
        (PAGE, LOCAL, FILE, None),
        (PAGE, LOCAL, PAGE._replace(reach=Zone.LOOPBACK), PAGE._replace(reach=Zone.LOOPBACK)),
        (FILE, ENDLESS, PAGE, None),
    ],
)
def test_a_url_is_taken_up_again_only_if_that_can_bring_more(old, outcome, new, better):
    assert reconsider(URL, old, outcome, new, depth_matters=True) == better
    assert is_outdated(Finished(Entry(1, URL, old), outcome), new, True) == (better is not None)


def test_depth_counts_only_under_a_limit():
    assert reconsider(URL, PAGE, HTML, PAGE._replace(depth=1), depth_matters=False) is None


WAYS = st.builds(
    lambda kind, depth, **more: Discovery(kind, depth, **more),
    st.sampled_from([Kind.PAGE, Kind.NOFOLLOW, Kind.FRAME, Kind.ASSET]),
    st.integers(1, 4),
    reach=st.sampled_from([Zone.PUBLIC, Zone.LOOPBACK]),
    is_aside=st.booleans(),
)


@given(st.lists(WAYS, min_size=2, max_size=4))
def test_a_queued_url_ends_up_the_same_whichever_way_came_first(ways):
    ends = set()
    for best, *others in permutations(ways):
        for other in others:
            best = reconsider(URL, best, QUEUED, other, True) or best
        ends.add((best.depth, best.reach, best.is_aside, best.kind in REQUISITES, best.kind is Kind.ASSET))
    assert len(ends) == 1
