"""Access rules: what they cover, that one check enforces them everywhere, and pywb's files."""

import gzip
import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from webkeep import AccessRule, Archive, Library
from webkeep.model import clock
from webkeep.model.errors import UsageError
from webkeep.restrictions.aclj import read_aclj, write_aclj
from webkeep.restrictions.readable import readable

from support.archives import everything_in
from support.client import ask
from support.commands import printed_by
from support.reading import content
from support.site import links, picture, prose
from support.waiting import until
from support.warcs import bring_in, fill, record, response, sha1

A = "http://a.test/"
WHY = "Withdrawn at its author's request"


def revisit(url, body, date):
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n"
    return record("revisit", url, head, date, Payload_Digest=sha1(body.encode()))


def shown(archive):
    with Archive(archive) as opened:
        return {f"{each.url} {each.date.year}" for each in readable(opened).captures()}


def withheld(archive, *rules):
    before = shown(archive)
    with Library(archive) as library:
        made = [library.add_rule(each) for each in rules]
        after = shown(archive)
        for each in made:
            library.lift_rule(each.id)
    assert shown(archive) == before
    return sorted(each.removeprefix(A).removesuffix(" 2020") for each in before - after)


def test_what_a_rule_covers(archive):
    paths = [
        "",
        "news",
        "news/",
        "news/a",
        "news/b?x=1",
        "news?page=2",
        "newsletter",
        "caf%C3%A9",
        "w?title=Foo&action=print",
    ]
    others = ["https://www.a.test/news/a", "http://sub.a.test:8080/", "http://aa.test/"]
    fill(archive, *(response(url, prose(url)) for url in [*(A + each for each in paths), *others]))
    fill(archive, response(A + "news/a", prose(2), "2022-06-01"))

    def by(target, *exceptions, **more):
        return withheld(archive, AccessRule(target, WHY, **more), *exceptions)

    assert by("A.test/news/a") == ["https://www.a.test/news/a", "news/a", "news/a 2022"]
    assert by("a.test/café") == ["caf%C3%A9"]
    assert by(A + "news/a", since="2021", until="2022-06-01") == ["news/a 2022"]
    below = [
        "https://www.a.test/news/a",
        "news",
        "news/",
        "news/a",
        "news/a 2022",
        "news/b?x=1",
        "news?page=2",
    ]
    assert by(A + "news/", match="prefix") == below
    assert by(A + "news", match="prefix") == [*below, "newsletter"]
    assert (by(A + "news?", match="prefix"), by(A + "?", match="prefix")) == (["news?page=2"], [])
    assert by(A + "w?title=Foo", match="prefix") == ["w?title=Foo&action=print"]
    assert by(f"https://archive.test/web/20200101000000/{A}newsletter") == ["newsletter"]
    assert "http://sub.a.test:8080/" not in by("www.a.test", match="site")
    assert len(by("a.test", match="site")) == len(shown(archive)) - 1
    assert "news/a" not in by("a.test", AccessRule(A + "news/a", access="allow"), match="site")
    assert "news/a" in withheld(archive, AccessRule(A + "news/a", access="allow"), AccessRule(A, WHY, "site"))


def test_a_page_takes_its_copies_and_its_data_along_but_nothing_shared(archive):
    knot, shell = prose("knot"), "<div id=app>Loading the app</div><script src=/app.js></script>"
    fill(
        archive,
        *(response(f"{A}birds/{name}", body) for name, body in (("knot", knot), ("tern", prose(2)))),
        *(
            response(f"{A}data/birds/{name}.json", f'"{name}"', media_type="application/json")
            for name in ("knot", "tern")
        ),
        response(A + "birds/knot?_rsc=1", "0:knot", media_type="text/x-component"),
        revisit(A + "copy", knot, "2020-01-02"),
        response(A + "birds/knot", knot, "2023-01-01"),
        revisit("http://b.test/", knot, "2020-01-02"),
        *(response(A + each, shell) for each in ("app/one", "app/two")),
    )
    own = ["birds/knot", "birds/knot 2023", "birds/knot?_rsc=1", "copy", "data/birds/knot.json"]
    assert withheld(archive, AccessRule(A + "birds/knot", WHY)) == own
    assert withheld(archive, AccessRule(A + "birds/knot", WHY, until="2020")) == own
    assert withheld(archive, AccessRule(A + "birds/knot", WHY, since="2021")) == ["birds/knot 2023"]
    assert withheld(archive, AccessRule(A + "app/one", WHY)) == ["app/one"]
    assert "copy" not in withheld(
        archive, AccessRule(A + "birds/knot", WHY), AccessRule(A + "copy", access="allow")
    )


def test_one_check_holds_everywhere_and_at_once(archive, library, tmp_path, monkeypatch):
    secret, photo = "<title>Plover</title>Plover " + prose(1), picture(40).body
    fill(
        archive,
        response(A, links("x", "photo.png")),
        response(A + "x", secret),
        revisit(A + "x", secret, "2021-01-01"),
        record("resource", f"urn:thumbnail:{A}x", b"Plover", "2020-01-02"),
        response(A + "photo.png", photo, media_type="image/png"),
        response(A + "shared.txt", "Common", media_type="text/plain"),
        revisit("http://b.test/same.txt", "Common", "2020-01-02"),
    )
    web = library()
    telling = [f"/web/{mode}{A}x" for mode in ("", "2020/", "id_/", "2021id_/", "2020st_/")]
    telling += [f"/timegate/{A}x", f"/timemap/link/{A}x", f"/timeline?url={A}x", f"/cite?url={A}x&at=2020"]
    listing = {"/search?q=plover": "<mark>", f"/thumbnail?url={A}x": "Plover", "/media": "photo.png"}
    listing |= {
        f"/cdx?url={A}*": "test,a)/x",
        f"/web/id_/urn:thumbnail:{A}x": "Plover",
        f"/web/{A}xy": "Plover",
    }
    assert [path for path, sign in listing.items() if sign not in ask(web + path).text] == []
    for path in ("x", "photo.png", "shared.txt"):
        printed_by(
            "access", "block", A + path, "--reason", WHY, "--note", "A claim", "--ends", "2100", "-a", archive
        )
    for answer in (ask(web + path) for path in telling):
        assert (answer.status, WHY in answer.text, "claim" in answer.text) == (451, True, False)
    assert [path for path, sign in listing.items() if sign in ask(web + path).text] == []
    assert ask(f"{web}/web/id_/http://b.test/same.txt").text == "Common"
    assert "Plover" not in printed_by("search", "plover", "-a", archive)
    with pytest.raises(Exception, match=WHY):
        printed_by("show", A + "x", "-a", archive)

    (out := tmp_path / "out").mkdir()
    assert "Left out 4 captures that access rules block" in printed_by(
        "export", "warc", out / "a.warc.gz", "-a", archive
    )
    printed_by("export", "wacz", tmp_path / "a.wacz", "-a", archive)
    printed_by("export", "mirror", out / "mirror", "-a", archive)
    zipfile.ZipFile(tmp_path / "a.wacz").extractall(out)
    assert [each for each in (b"Plover", photo, b"shared.txt") if each in everything_in(out)] == []
    assert b"Common" in gzip.decompress((out / "a.warc.gz").read_bytes())
    assert b"Plover" not in gzip.decompress(ask(web + "/export?format=warc").body)
    printed_by("export", "warc", out / "all.warc.gz", "-a", archive, "--with-blocked")
    assert b"Plover" in everything_in(out)

    fill(archive, response(A + "x?_rsc=2", "Plover", media_type="text/x-component"))
    assert ask(f"{web}/web/id_/{A}x?_rsc=2").status == 451
    monkeypatch.setattr(clock, "now", lambda: clock.period("2100")[0])
    assert ask(f"{web}/web/id_/{A}x").status == 200


def test_the_files_that_only_blocked_pages_use_go_with_them(archive, library):
    types = {"css": "text/css", "js": "text/javascript", "pdf": "application/pdf", "png": "image/png"}
    files = ["face.png", "logo.png", "pair.png", "wall.png", "letter.pdf", "app.js"]
    own = "<link rel=stylesheet href=x.css><script src=app.js></script><img src=http://cdn.test/face.png>"
    fill(
        archive,
        response(A, "<img src=logo.png>" + links("n/x", "n/y")),
        response(
            A + "n/x",
            f"<base href=/>{own}<img src=face.png><img src=logo.png><img src=pair.png>" + links("get"),
        ),
        response(A + "n/y", "<img src=/pair.png>"),
        response(A + "get", status=302, Location=A + "letter.pdf"),
        response(A + "x.css", "a{background:url(wall.png)}", media_type="text/css"),
        response("http://cdn.test/face.png", "Small", media_type="image/png"),
        *(response(A + name, name, "2020-06-01", media_type=types[name.partition(".")[2]]) for name in files),
    )
    of_x = ["face.png", "http://cdn.test/face.png", "letter.pdf", "n/x", "wall.png"]
    x, y, both = AccessRule(A + "n/x", WHY), AccessRule(A + "n/y", WHY), AccessRule(A + "n/", WHY, "prefix")
    assert withheld(archive, x) == withheld(archive, AccessRule(A + "n/x", WHY, until="2020-02")) == of_x
    assert withheld(archive, x, y) == withheld(archive, both) == sorted([*of_x, "n/y", "pair.png"])
    assert withheld(archive, both, AccessRule(A + "n/y", access="allow")) == of_x
    assert withheld(archive, x, AccessRule(A + "face.png", access="allow")) == of_x[1:]
    assert f"use it: {A}letter.pdf" in printed_by(
        "access", "block", A + "n/x", "--reason", WHY, "-a", archive
    )
    answer = ask(f"{library()}/web/id_/{A}letter.pdf")
    assert (answer.status, WHY in answer.text) == (451, True)


def test_the_files_that_a_blocked_page_gains_go_with_it(archive, library):
    def later(url, body="Picture"):
        return response(url, body, "2099-01-01", media_type="image/png" if "png" in url else "text/html")

    def status(url):
        return ask(f"{web}/web/id_/{url}").status

    fill(archive, response(A + "x", "X"), response(A + "old.png", "Old", media_type="image/png"))
    rule = printed_by("access", "block", A + "x", "--reason", WHY, "-a", archive).split()[1]
    web, face, on_cdn, scripts = library(), A + "face.png", "http://cdn.test/face.png", A + "loaded.png"
    page = "".join(f"<img src={each}>" for each in ("old.png", "logo.png", face, on_cdn))
    files = map(later, (A + "logo.png", face, scripts))
    fill(archive, later(A, "<img src=logo.png>"), later(A + "x", page), *files)
    until(lambda: status(face) == 451)
    fill(archive, later(on_cdn))
    until(lambda: status(on_cdn) == 451)
    listing = json.dumps({"urls": {scripts: {}}}).encode()
    fill(archive, record("resource", f"urn:pageinfo:{A}x", listing, "2099-01-01", Content_Type="text/json"))
    until(lambda: status(scripts) == 451)
    assert shown(archive) == {f"{A} 2099", f"{A}logo.png 2099", f"{A}old.png 2020"}
    printed_by("access", "allow", face, "-a", archive)
    assert f"{face} 2099" in shown(archive)
    printed_by("access", "lift", rule, "-a", archive)
    assert status(on_cdn) == 200


def test_an_exception_says_so_if_a_rule_as_narrow_still_blocks_its_page(archive):
    fill(archive, response(A + "x", "X"))
    block = printed_by("access", "block", A + "x", "--reason", WHY, "-a", archive).split()[1]
    assert f"rule {block} still blocks it" in printed_by("access", "allow", A + "x", "-a", archive)
    assert shown(archive) == set()


def test_a_blocked_page_s_file_goes_under_both_schemes(archive):
    faces = ["http://cdn.test/face.png", "https://cdn.test/face.png"]
    pictures = (response(url, "Face", media_type="image/png") for url in faces)
    fill(archive, response(A + "x", f"<img src={faces[0]}>"), *pictures)
    assert withheld(archive, AccessRule(A + "x", WHY)) == [*faces, "x"]


def test_a_blocked_file_s_copies_go_too_unless_a_readable_page_uses_them(archive):
    names = ("face.png", "face.png?v=2", "old/face.png", "list/face.png", "logo.png", "logo.png?v=2")
    pictures = (
        response(A + name, "Face" if "face" in name else "Logo", media_type="image/png") for name in names
    )
    fill(
        archive,
        response(A, "<img src=logo.png><img src=list/face.png>"),
        response(A + "x", "<img src=logo.png><img src=face.png>"),
        response(A + "face.png?v=3", "Another", media_type="image/png"),
        *pictures,
    )
    assert withheld(archive, AccessRule(A + "x", WHY)) == ["face.png", "face.png?v=2", "old/face.png", "x"]


@pytest.mark.parametrize("routes", ["#/", "pushed/"])
def test_the_files_of_a_blocked_route_go_with_it(archive, routes):
    def route(name, *files):
        listing = json.dumps({"urls": {A + each: {} for each in files}}).encode()
        return record("resource", f"urn:pageinfo:{A}{routes}{name}", listing, Content_Type="application/json")

    pictures = (response(A + name, name, media_type="image/png") for name in ("face.png", "pair.png"))
    fill(archive, response(A, "App"), route("x", "face.png", "pair.png"), route("y", "pair.png"), *pictures)
    assert withheld(archive, AccessRule(A + routes + "x", WHY)) == ["face.png"]
    whole = AccessRule(A, WHY) if "#" in routes else AccessRule(A, WHY, "prefix")
    assert withheld(archive, whole) == ["", "face.png", "pair.png"]


def test_a_reader_gets_the_capture_that_is_not_blocked_unless_they_name_the_other(archive, library):
    fill(archive, response(A, "<title>Old</title>Tide"), response(A, "<title>New</title>Tide", "2024-01-01"))
    printed_by("access", "block", A, "--reason", WHY, "--since", "2023", "-a", archive)
    web = library()
    assert ["Old" in ask(web + path).text for path in (f"/web/id_/{A}", "/search?q=tide")] == [True, True]
    assert (ask(f"{web}/web/2024id_/{A}").status, "2024" in ask(f"{web}/timemap/link/{A}").text) == (
        451,
        False,
    )


def test_the_trail_outlasts_the_catalog_and_an_imported_rule_has_no_force(archive, tmp_path):
    fill(archive, response(A, "Home"), response(A + "x", "X"))
    for path in ("", "x"):
        said = printed_by("access", "block", A + path, "--reason", WHY, "--by", "A curator", "-a", archive)
    printed_by("access", "lift", said.split()[1], "--note", "Settled", "-a", archive)
    printed_by("purge", "*x*", "--yes", "-a", archive)
    (archive / "catalog.sqlite").unlink()
    Archive.reindex(archive)
    trail = list(map(json.loads, printed_by("access", "trail", "--json", "-a", archive).splitlines()))
    assert [(each["action"], each["by"], each["note"]) for each in trail[1:]] == [
        ("made", "A curator", ""),
        ("lifted", "", "Settled"),
    ]
    assert shown(archive) == set()
    bring_in(tmp_path / "other", *(each.read_bytes() for each in (archive / "warcs").iterdir()))
    assert shown(tmp_path / "other") == {A + " 2020"}


@pytest.mark.parametrize(
    "given",
    [
        {"reason": ""},
        {"target": "a.test/*"},
        {"ends": "2001"},
        {"since": "2024", "until": "2023"},
        {"ends": "May"},
    ],
)
def test_a_bad_rule_is_refused(archive, given):
    with Library(archive, create=True) as library, pytest.raises(UsageError):
        library.add_rule(AccessRule(**{"target": A, "reason": WHY} | given))


def test_pywb_s_file_as_people_save_it(archive, tmp_path):
    fill(archive, *(response(A + path, prose(path)) for path in ("", "a", "ab", "b", "b/open", "c", "d")))
    lines = [
        "# Our rules",
        'test,a)/d - {"access": "block", "user": "staff"}',
        'test,a)/c - {"access": "block", "before": "2019"}',
        'test,a)/b/open - {"access": "allow", "url": "a.test/b/open"}',
        "",
        'TEST,A)/b - {"access": "Exclude"}',
        'test,a)/a### - {"access": "block", "after": "2019"}',
    ]
    (file := tmp_path / "rules.aclj").write_bytes(
        "\r\n".join([*lines, 'a.test/ - {"access": "block"}']).encode("utf-8-sig")
    )
    with pytest.raises(UsageError, match="Line 8"):
        printed_by("access", "import", file, "-a", archive)
    file.write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    for _ in range(2):
        assert "4 rules" in printed_by("access", "import", file, "-a", archive)
    assert shown(archive) == {f"{A}{path} 2020" for path in ("", "ab", "b/open", "c", "d")}
    assert len(printed_by("access", "trail", "-a", archive).splitlines()) == 4


RULES = st.builds(
    AccessRule,
    st.sampled_from(["a.test", "a.test/x", "a.test/x/", "b.test:81/?q=1", "a.test/#/route"]),
    st.just(WHY),
    st.sampled_from(["url", "prefix", "site"]),
    st.sampled_from(["block", "exclude", "allow"]),
    *(st.sampled_from([None, year]) for year in ("2019", "9999", "2100")),
)


@given(st.lists(RULES, min_size=1, max_size=4, unique=True))
def test_rules_come_back_from_their_file_and_it_is_sorted_as_pywb_needs(rules):
    text, _ = write_aclj(rules, {})
    assert set(read_aclj(text)[0]) == set(rules)
    assert text.splitlines() == sorted(text.splitlines(), reverse=True)


def test_an_exception_that_was_overridden_does_not_come_back_from_the_file():
    rules = [AccessRule(A + "x", access="allow", time=1), AccessRule(A, WHY, "site", time=2)]
    assert read_aclj(write_aclj(rules, {})[0])[0] == rules[1:]


def test_a_curator_takes_a_page_down_and_lifts_the_rule(archive, library, tab):
    fill(archive, response(A, links("x")), response(A + "x", "<h1>Plover</h1>"))
    tab.on("dialog", lambda dialog: dialog.accept())
    tab.goto((web := library()) + "/takedowns")
    for label, value in {"Address": A + "x", "The reason": WHY, "Your name": "A curator"}.items():
        tab.get_by_label(label).first.fill(value)
    tab.get_by_role("button", name="Block it").click()
    expect(tab.locator("#history")).to_contain_text("A curator")
    tab.goto(f"{web}/web/{A}")
    content(tab).locator("a").click()
    expect(content(tab).locator("main")).to_contain_text(WHY)
    expect(tab.locator("#banner")).to_contain_text("a.test/x")
    expect(tab.locator("#banner")).not_to_contain_text("Save it now")
    tab.goto(web + "/takedowns")
    tab.get_by_role("button", name="Lift").click()
    expect(tab.locator("#history b")).to_have_text(["Lifted", "Made"])
    assert ask(f"{web}/web/id_/{A}x").status == 200
    lines = ['test,a)/ - {"access": "allow", "user": "staff"}', 'test,a)/y - {"access": "block"}']
    tab.get_by_text("Import or export rules for pywb").click()
    tab.get_by_label("The lines of").fill("\n".join(lines))
    tab.get_by_role("button", name="Add these rules").click()
    expect(tab.get_by_role("status")).to_contain_text("Line 1 was skipped: it applies to only one user.")
    expect(tab.locator("#history b")).to_have_count(3)
    with Library(archive) as curator:
        curator.add_rule(AccessRule(A + "z", WHY, ends="2100"))
    assert "pywb cannot keep the dates of the rule" in ask(web + "/takedowns").text
