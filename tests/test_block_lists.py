"""--block-list."""

import pytest

from webkeep.model.errors import UsageError
from webkeep.policy.block_lists import BlockList
from webkeep.verify.job import verify

from support.site import by_extension, links, prose, scripted

RULES = [
    "[Adblock Plus 2.0]",
    "! Title: Mine",
    "Adverts",
    "",
    "||ads.test^$third-party",
    "@@||ads.test/fair/",
    "/banner/*$image",
    "news.test##.ad",
]
HOSTS = [
    "# Mine",
    "127.0.0.1 localhost",
    "0.0.0.0 count.test SPY.test # Two",
    "::1\tpixel.test",
    "bare.test",
    '"0.0.0.0";"sheet.test"',
]


@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")])
def test_both_formats_are_read_as_people_save_them(tmp_path, encoding, line_end):
    paths = [tmp_path / "rules.txt", tmp_path / "hosts"]
    for path, lines in zip(paths, (RULES, HOSTS), strict=True):
        path.write_bytes(line_end.join(lines).encode(encoding))
    blocked = [
        "ads.test/a.js",
        "news.test/banner/1.png",
        *(f"{name}.test/" for name in ("count", "spy", "pixel", "bare", "sheet")),
    ]
    allowed = ["ads.test/fair/a.js", "news.test/banner/1.css", "news.test/adverts", "localhost/"]
    block_list = BlockList(paths)
    assert [
        each for each in blocked + allowed if block_list.blocks(f"http://{each}", "http://news.test/", "")
    ] == blocked


def test_a_file_without_a_rule_is_refused_before_the_crawl_begins(tmp_path, crawl, archive):
    (tmp_path / "list.txt").write_text("My list\n\n# To do")
    with pytest.raises(UsageError, match="has no rules"):
        crawl("http://127.0.0.1:9/", block_lists=[tmp_path / "list.txt"])
    assert not archive.exists()


def test_what_is_blocked_is_reported_and_is_no_fault(serve, browse, archive, problems, tmp_path):
    (tmp_path / "list.txt").write_text("/ads/*")
    source = "show('ads/' + Math.random().toString(36).slice(2)); show('photo')"
    site = serve(
        {
            "/": scripted(source, prose(1) + "<script src=/ads/a.js></script>" + links("/ads/about.html")),
            "*": by_extension,
        }
    )
    browse(site.url, block_lists=[tmp_path / "list.txt"])
    assert sorted(site.paths) == ["/", "/ads/about.html", "/photo.png"]
    assert list(problems().values()) == [("skipped", "on your block list")] * 2
    assert not verify(archive, [site.url]).is_broken
