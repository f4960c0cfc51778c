"""What a purge takes and leaves: a page's own data, pins, ages, and just what was previewed."""

import html
import json
import os
import pty
import re
import subprocess
from contextlib import closing
from urllib.parse import urlencode

import pytest
from test_purge import SITE, visit

from webkeep import Archive, WebkeepError
from webkeep.archive.metadata.pins import pin
from webkeep.archive.packing import pack_resource
from webkeep.archive.writer import Writer
from webkeep.model import clock
from webkeep.model.errors import UsageError
from webkeep.model.units import parse_cutoff
from webkeep.purge import job
from webkeep.purge.choice import Criteria
from webkeep.purge.removal import Previewed

from support.archives import WEBKEEP, held, webkeep
from support.client import ask
from support.recorder import visits_in
from support.warcs import fill, record, response


def rendered(path, *loads, text=""):
    listing = json.dumps({"urls": {SITE + each: {} for each in loads}}).encode()
    page = b"" if "#" in path else response(SITE + path, f"<p>{text or path}</p>")
    return page + record("resource", f"urn:pageinfo:{SITE}{path}", listing)


def data(path, body=""):
    return response(SITE + path, body or path, media_type="application/json")


def paths(urls):
    return {url.removeprefix(SITE) for url in urls}


def purged(archive, pins=(), **criteria):
    """Also checks that the preview names just what goes."""
    before, chosen = held(archive), Criteria(**criteria)
    with Archive(archive) as opened:
        pin(opened, [SITE + each for each in pins])
        shown = job.preview(opened, chosen)
        assert Previewed.of(shown).is_all_in(job.purge(opened, chosen, Previewed.of(shown)))
    gone = before - held(archive)
    assert gone == {*shown.files, *(each.url for each in shown.pages)} & before
    return paths(gone), shown


@pytest.mark.parametrize(
    "template",
    [
        "{}?_rsc=1x",
        "{}/__data.json?x-sveltekit-invalidated=01",
        "{}/_payload.json?b7",
        "_next/data/b7/{}.json",
        "page-data/{}/page-data.json",
        "{}/index.txt",
    ],
)
@pytest.mark.parametrize("page", ["birds/knot", "birds"])
def test_a_selected_page_takes_its_own_data_and_no_other_pages(archive, template, page):
    pages = ["birds", "birds/knot", "birds/knot-2", "birds/teal", "knot", "old/birds/knot"]
    files = [*map(template.format, [*pages, "birds/never-stored"]), "birds/search.json"]
    fill(archive, rendered("", *files), *map(rendered, pages), *map(data, files))
    gone, shown = purged(archive, pages=[SITE + page])
    assert gone == {page, template.format(page)}
    assert (paths(shown.losses), str(shown.tally)) == ({""}, "1 page and 1 file")


def test_arguments_tell_pages_apart_and_a_page_keeps_data_that_only_another_loaded(archive):
    files = ["list?_rsc=1", "list?page=2&_rsc=1", "list?page=3&_rsc=1", "a?_rsc=1"]
    pages = [rendered("", *files[:3]), rendered("list", files[3]), rendered("list?page=2"), rendered("a")]
    fill(archive, *pages, *map(data, files))
    assert purged(archive, pages=[SITE + "list"])[0] == {"list", "list?_rsc=1"}


def test_a_route_takes_its_text_but_not_what_all_routes_share(archive):
    shared = ["", "README.md", "_sidebar.md", "a.md", "b.md"]
    routes = [rendered(route, *shared) for route in ("#/", "#/a", "#/b")]
    fill(archive, rendered(""), *routes, *map(data, shared[1:]))
    assert purged(archive, pages=[SITE + "#/a"])[0] == {"a.md"}
    assert purged(archive, pages=[SITE, SITE + "#/"])[0] == {"README.md"}


def test_a_lone_file_is_a_pages_own_if_it_has_its_text(archive):
    text, files = "Knots winter on the mudflats.", ["knot/__data.json", "knot/prices.json"]
    fill(archive, rendered("", *files), rendered("knot", text=text), data(files[0], text), data(files[1]))
    assert purged(archive, pages=[SITE + "knot"])[0] == {"knot", files[0]}


def test_what_matches_goes_unless_a_pinned_page_needs_it_or_only_its_age_matches(archive):
    files = ["knot?_rsc=1", "knot?_rsc=2", "x/knots", "teal?_rsc=knot"]
    pages = [rendered("", *files), rendered("pinned", files[1]), rendered("knot"), rendered("teal")]
    fill(archive, *pages, *map(data, files), response(SITE + "new", "<img src=/x/knots>", date="2024-01-01"))
    assert not purged(archive, patterns=["x/knots"], before=clock.period("2022")[0])[0]
    gone, shown = purged(archive, pins=["pinned", "teal"], patterns=["knot"])
    assert gone == {"knot", files[0], files[2]}
    assert (paths(shown.still_needed), paths(shown.losses)) == ({files[1], files[3]}, {"", "new"})


def test_a_pin_follows_redirects_and_refreshes_even_if_it_is_an_old_one(archive):
    fill(
        archive,
        response(SITE + "a", status=301, Location="/b"),
        response(SITE + "b", "<meta http-equiv=refresh content='0;url=/c'>"),
        response(SITE + "c", "<img src=/c.png>"),
        data("c.png"),
        response(SITE + "dead", status=302, Location="/nowhere"),
        response(SITE + "loop", status=302, Location="/loop"),
        response(SITE + "other"),
    )
    with Archive(archive) as opened, closing(Writer(opened, "pins", {}, gives_way=True)) as writer:
        writer.store([pack_resource(f"urn:pin:{SITE}a", 1, "text/plain", b"pinned", "pinned")])
        with pytest.raises(WebkeepError, match="no page there"):
            pin(opened, [SITE + "dead"])
    assert f"leads to {SITE}b, {SITE}c" in webkeep("pin", SITE + "loop", "-a", archive).stdout
    assert purged(archive, patterns=["*"])[0] == {"other"}
    with Archive(archive) as opened:
        pin(opened, [SITE + "a"], is_pinned=False)
    assert purged(archive, patterns=["*"])[0] == {"b", "c", "c.png"}


def test_a_chain_of_redirects_goes_with_its_page_and_is_not_counted_as_pages(archive):
    hops = [response(SITE + source, status=301, Location=target) for source, target in ("ab", "bc")]
    fill(archive, *hops, response(SITE + "c"), response(SITE + "other"))
    assert str(purged(archive, pages=[SITE + "c"])[1].tally) == "1 page and 2 files"
    with Archive(archive) as opened:
        assert paths(each.url for each in opened.captures()) == {"other"}


def test_a_file_that_stays_under_another_date_is_not_said_to_go(archive):
    for day, name in (("2020-01-01", "a"), ("2021-01-01", "b")):
        logo = response(SITE + "logo.png", "logo", day, media_type="image/png")
        fill(archive, response(SITE + name, f"{name}<img src=/logo.png>", day), logo)
    assert str(purged(archive, pages=[SITE + "a"])[1].tally) == "1 page"


def post(address, fields, status=200):
    answer = ask(address + "/purge", body=urlencode(fields), Origin=address)
    assert answer.status == status
    return answer.text


@pytest.mark.parametrize("way", ["command", "form"])
def test_only_what_was_previewed_goes(archive, library, way):
    def browse(name, *parts):
        visit(archive, SITE + name, {SITE + each: each.encode() for each in (name, *parts)})

    def meanwhile():
        browse("x-new")
        browse("x-visited", "x-visited.png")
        browse("other", "x-shared.png")
        with Archive(archive) as opened:
            pin(opened, [SITE + "x-pinned"])
            pin(opened, [SITE + "x-unpinned"], is_pinned=False)

    for name in ("x-visited", "x-pinned", "x-unpinned"):
        browse(name, name + ".png")
    browse("x-gone", "x-shared.png", "1.png", "2.png")
    with Archive(archive) as opened:
        pin(opened, [SITE + "x-unpinned"])
    if way == "command":
        main, screen = pty.openpty()
        command = [*WEBKEEP, "purge", "x-", "-a", archive]
        with subprocess.Popen(command, stdin=screen, stdout=subprocess.PIPE, text=True) as process:
            shown = next(line for line in process.stdout if "That removes" in line)
            meanwhile()
            before = held(archive)
            os.write(main, b"y\n")
            said = process.stdout.read()
        os.close(main)
        os.close(screen)
    else:
        shown = post(address := library(), {"pattern": "x-", "age": "0d"})
        fields = {
            name: html.unescape(value) for name, value in re.findall(r'name="(\w+)" value="(.*?)"', shown)
        }
        meanwhile()
        before = held(archive)
        post(address, fields | {"previewed": "é"}, status=400)
        said = post(address, fields)
    assert "3 pages and 5 files" in shown
    assert "Purged 1 page and 2 files" in said
    assert "since the preview" in said
    assert paths(before - held(archive)) == {"x-gone", "1.png", "2.png"}
    assert [each.url for each in visits_in(archive)].count(SITE + "x-visited") == 2


@pytest.mark.parametrize(
    ("text", "date"),
    [
        ("3 months", "2024-02-29"),
        ("1mo", "2024-04-30"),
        ("2 Weeks", "2024-05-17"),
        ("1y 2d", "2023-05-29"),
        ("1.5 years", "2022-11-30"),
        ("90min", "2024-05-30"),
        ("2020-02-03T04:05Z", "2020-02-03"),
    ],
)
def test_ages_go_by_the_calendar(monkeypatch, text, date):
    monkeypatch.setattr(clock, "now", lambda: clock.period("2024-05-31")[0])
    assert clock.iso(parse_cutoff(text)).startswith(date)


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("1m", "1mo or 1min"),
        ("1y 6M", "6mo"),
        ("90", "days"),
        ("", "days"),
        ("5ms", "days"),
        ("9999y", "long"),
    ],
)
def test_an_unclear_age_is_refused(text, hint):
    with pytest.raises(UsageError, match=hint):
        parse_cutoff(text)


def test_beside_a_crawl_a_purge_refuses_before_any_preview_but_a_dry_run_works(archive):
    fill(archive, response(SITE))
    command = ("purge", "--older-than", "2021-03", "-a", archive)
    with Archive(archive) as opened, closing(Writer(opened, "crawl", {})):
        refused = webkeep(*command, "--yes")
        assert (refused.stdout, "Stop it first" in refused.stderr) == ("", True)
        assert "since 2021-03-01 00:00 UTC" in webkeep(*command, "--dry-run").stdout


def test_a_preview_has_one_row_for_a_page_s_versions(serve, crawl, archive):
    site = serve({"/": lambda hit: f"<p>Edition {hit.nth}"})
    for _ in range(3):
        crawl(site.url)
    lines = webkeep("purge", "--site", site.host, "--dry-run", "-a", archive).stdout.splitlines()
    assert [line.split()[-4] for line in lines if line.endswith(site.url)] == ["3"]
