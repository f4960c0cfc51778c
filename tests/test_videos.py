"""The videos behind embedded players."""

import json

import pytest

from webkeep import Archive
from webkeep.crawl.videos import players
from webkeep.export.mirror import MirrorSettings, export_mirror
from webkeep.extract.document import Document
from webkeep.extract.players import is_a_player
from webkeep.purge.choice import Criteria
from webkeep.purge.job import purge

from support.archives import held
from support.reading import content
from support.site import Reply, prose, redirect

ABOUT = {
    "@context": "https://schema.org",
    "@type": "VideoObject",
    "name": "<Launch>",
    "contentUrl": "/get/launch.mp4",
}
PLAYER = f'<div id=player></div><script type="application/ld+json">{json.dumps(ABOUT)}</script>'
FILM = Reply(b"\0\0\0\x18ftypmp42", "video/mp4")


@pytest.fixture
def sites(serve):
    host = serve(
        {
            "/embed/1": "<div id=player></div><script>jwplayer('player').setup({file: '/get/launch.mp4'})</script>",
            "/embed/2": "<div id=player></div><script>jwplayer('player').setup({file: 'http://[odd]/a.mp4'})</script>",
            "/get/launch.mp4": redirect("/files/7.mp4"),
            "/files/7.mp4": FILM,
        }
    )
    return serve(
        {"/": f"<iframe src={host.url}embed/1></iframe><iframe src={host.url}embed/2></iframe>"}
    ), host


def test_a_players_video_is_fetched_and_plays_where_it_stood(
    sites, crawl, archive, problems, library, tab, tmp_path
):
    site, host = sites
    assert crawl(site.url).is_complete
    assert "/files/7.mp4" in held(archive, host)
    assert problems() == {host.url + "embed/2#video": ("skipped", "a video player whose video was not found")}
    assert {hit.headers["User-Agent"] for hit in host.hits} == {site.hits[0].headers["User-Agent"]}
    tab.goto(f"{library()}/web/{site.url}")
    player = content(tab).locator("iframe").first.content_frame
    assert (
        player.locator("video").evaluate("async (video) => (await fetch(video.src)).text()").endswith("mp42")
    )
    player.get_by_text("own player").click()
    player.locator("#player").wait_for(state="attached")
    with Archive(archive) as opened:
        export_mirror(opened, tmp_path / "mirror", MirrorSettings())
        (page,) = (each for each in (tmp_path / "mirror").rglob("*.html") if "<video" in each.read_text())
        assert (
            page.parent / page.read_text().partition(' src="')[2].partition('"')[0]
        ).read_bytes() == FILM.body
        purge(opened, Criteria(patterns=[site.host]))
        assert opened.find(host.url + "files/7.mp4") is None


def test_without_the_extra_players_are_counted_and_with_it_the_crawls_limits_hold(
    sites, crawl, problems, monkeypatch
):
    site, host = sites
    crawl(site.url, exclude=["/files/"])
    assert "/files/7.mp4" not in host.paths
    assert host.url + "embed/1#video" in problems()
    monkeypatch.setattr(players, "find_spec", lambda _: None)
    (tally,) = crawl(site.url).report.problems
    assert (tally.urls, "webkeep[video]" in tally.reason) == (2, True)


@pytest.mark.parametrize(
    ("url", "markup", "is_one"),
    [
        ("https://www.youtube.com/embed/abc", "<script src=base.js></script>", True),
        ("https://a.test/f", PLAYER, True),
        ("https://a.test/f", PLAYER + prose(1), False),
        ("https://a.test/f", "<video src=a.mp4></video>", False),
        ("https://a.test/embed/map", "<div id=map></div>", False),
    ],
)
def test_only_a_frame_that_is_nothing_but_a_player_counts_as_one(url, markup, is_one):
    assert is_a_player(Document(url, markup.encode())) == is_one
