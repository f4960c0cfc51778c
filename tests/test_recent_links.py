"""The memory of links that were seen lately."""

from hypothesis import given
from hypothesis import strategies as st

from webkeep.frontier.seen import RecentLinks


@given(st.lists(st.lists(st.sampled_from("abcdefgh"), unique=True)))
def test_recent_links_never_hide_a_new_link(batches):
    recent, given_out = RecentLinks(slots=4), set()
    for batch in batches:
        given_out.update(recent.unseen("way", batch))
        assert given_out >= set(batch)


def test_recent_links_forget_none_while_there_is_room():
    recent, some = RecentLinks(slots=1 << 12), range(1, 40_000, 1 << 12)  # They all want one slot.
    assert recent.unseen("way", some) == list(some)
    assert not recent.unseen("way", some)


def test_a_recent_link_is_new_again_when_it_is_reached_in_another_way():
    recent = RecentLinks()
    assert [recent.unseen(way, ["a"]) for way in ("page", "page", "image")] == [["a"], [], ["a"]]
