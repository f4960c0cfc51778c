"""What an export leaves out unless it is asked: other sites, and private captures."""

import gzip
import json
import zipfile

import pytest

from webkeep import Archive, Collection, Library, Selection, Settings
from webkeep.cli.crawling import _write_mirror
from webkeep.export.mirror import MirrorSettings, export_mirror
from webkeep.model.errors import UsageError

from support.archives import everything_in, webkeep
from support.client import ask
from support.commands import printed_by
from support.site import Reply, image, links, redirect
from support.warcs import bring_in, fill, record, response

A, B, C, CDN = (f"http://{name}.test/" for name in ("a", "b", "c", "cdn"))
PRIVATE = record("warcinfo", "", b"software: webkeep/1\r\nwebkeep-private: yes\r\n")


def mirrored(archive, folder, **settings):
    with Archive(archive) as opened:
        report = export_mirror(opened, folder, MirrorSettings(**settings))
    return report, everything_in(folder)


def among(content, words):
    return " ".join(each for each in words.split() if each.encode() in content)


def signed_in(site):
    return site.url.replace("//", "//ann:secret@")


def test_a_mirror_has_of_other_sites_only_what_it_leads_to(archive, tmp_path):
    fill(
        archive,
        response(A, f"<link rel=stylesheet href={CDN}s.css>" + links(B + "one")),
        response("http://www.a.test/lone", "Orphan"),
        response(CDN + "s.css", f"a{{background:url({C}bg.png)}}", media_type="text/css"),
        response(CDN + "chunk.js", "Lazy", media_type="text/javascript"),
        response(B + "one", status=301, Location=B + "two"),
        response(B + "two", "Linked" + links("three")),
        response(B + "three", "Onward"),
        response(B + "four", "Unlinked<img src=four.png>"),
        response(B + "four.png", "Portrait", media_type="image/png"),
    )
    fill(
        archive,
        response(C, "Foreign"),
        response(C + "bg.png", "Backdrop", media_type="image/png"),
        response(CDN + "theirs.png", "Snapshot", media_type="image/png"),
    )
    words = "Orphan Lazy Linked Onward Backdrop Unlinked Portrait Foreign Snapshot"
    report, content = mirrored(archive, tmp_path / "m", start=A)
    assert among(content, words) == "Orphan Lazy Linked Onward Backdrop"
    assert report.other_sites == {"b.test": 2, "c.test": 1, "cdn.test": 1}
    report, content = mirrored(archive, tmp_path / "m", start=A, all_sites=True)
    assert (among(content, words), report.other_sites) == (words, {})


def test_a_mirror_is_private_only_if_its_site_is(archive, serve, crawl, tmp_path):
    cdn = serve({"/logo.png": image("Crest")})
    club = serve(
        {
            "/": lambda hit: (
                f"Roster<img src={cdn.url}logo.png>"
                if hit.headers.get("Authorization")
                else redirect("/door")
            ),
            "/door": "Knock",
        }
    )
    town = serve(
        {"/": lambda hit: ("Drafts" if hit.headers.get("Authorization") else "News") + links(club.url)}
    )
    crawl(club.url)
    private = [crawl(signed_in(club)).report.crawl.name]
    public = crawl(town.url).report.crawl.name
    private.append(crawl(signed_in(town)).report.crawl.name)

    def seen(**settings):
        report, content = mirrored(archive, tmp_path / "m", **settings)
        return among(content, "Roster Crest News Drafts"), report.held_back, bool(report.private)

    assert seen() == seen(crawl=public) == ("News", sorted(private), False)
    assert seen(start=club.url) == ("Roster Crest", private[1:], True)
    assert seen(crawl=private[1]) == ("Drafts", private[:1], True)
    assert seen(with_private=True) == ("Roster Crest Drafts", [], True)
    said = webkeep("export", "mirror", tmp_path / "m", "-a", archive, "--start", club.url).stderr
    assert among(said.encode(), "holds --with-private --all-sites") == "holds --with-private --all-sites"


def test_a_signed_in_crawl_of_another_site_stays_out_though_it_loaded_a_file(archive, tmp_path):
    fill(archive, PRIVATE, response(A, f"Roster<iframe src={B}></iframe>"))
    fill(archive, PRIVATE, response(B, "Inbox"), response(A + "logo.png", "Crest", media_type="image/png"))
    report, content = mirrored(archive, tmp_path / "m", start=A)
    assert (among(content, "Roster Inbox"), len(report.held_back)) == ("Roster", 1)


def test_a_mirror_keeps_what_the_routes_of_a_recorded_app_loaded(archive, tmp_path):
    def route(page, name):
        listing = json.dumps({"urls": {CDN + name: {}}}).encode()
        data = response(CDN + name, name, media_type="application/json")
        return record("resource", f"urn:pageinfo:{page}", listing, Content_Type="application/json") + data

    routes = route(A + "#/tides", "Tides"), route(A + "boats", "Boats"), route(B + "#/mail", "Letters")
    fill(archive, PRIVATE, response(A, "App"), *routes)
    assert among(mirrored(archive, tmp_path / "m", start=A)[1], "Tides Boats Letters") == "Tides Boats"


def test_a_mirror_keeps_a_file_that_was_added_later_on_a_host_that_it_uses(archive, serve, crawl, tmp_path):
    cdn = serve({"/logo.png": image("Crest")})
    crawl(serve({"/": f"<img src={cdn.url}logo.png>"}).url)
    fill(archive, response(cdn.url + "chunk.js", "Lazy", media_type="text/javascript"))
    assert among(mirrored(archive, tmp_path / "m")[1], "Crest Lazy") == "Crest Lazy"


def test_the_mirror_of_a_crawl_has_all_its_seeds_though_another_crawl_is_later(
    archive, serve, crawl, tmp_path
):
    first, second, later = (serve({"/": word}).url for word in ("Harbour", "Ferry", "Foreign"))
    summary = crawl(first, second)
    crawl(later)
    _write_mirror(archive, tmp_path / "m", Settings(), summary, True)
    assert among(everything_in(tmp_path / "m"), "Harbour Ferry Foreign") == "Harbour Ferry"
    assert "Harbour" in (tmp_path / "m/index.html").read_text()


def test_a_link_does_not_bring_in_the_rest_of_a_private_file(archive, tmp_path):
    mail = response(B, "Inbox"), response(CDN + "mail.json", "Letters", media_type="application/json")
    fill(archive, PRIVATE, response(A, "Roster" + links(B)), *mail)
    assert among(mirrored(archive, tmp_path / "m", start=A)[1], "Roster Inbox Letters") == "Roster"


def test_private_captures_are_exported_only_if_they_are_meant(archive, library, tmp_path):
    text = record("resource", f"urn:text:{A}", b"Drafts", "2021-01-01", Content_Type="text/plain")
    secret = PRIVATE + response(A, "Drafts", "2021-01-01") + response(B, "Roster") + text
    (name,), web = bring_in(archive, secret)[0].names, library()
    file = tmp_path / "out.warc.gz"

    def by_command(*options):
        said = webkeep("export", "warc", file, "-a", archive, "--force", *options).stderr
        return among(gzip.decompress(file.read_bytes()), "News Drafts Roster"), said

    def by_web(query):
        answer = ask(f"{web}/export?format=warc&{query}")
        counts = [answer.headers[f"Webkeep-{each}"] for each in ("Private", "Held-Back")]
        return among(gzip.decompress(answer.body), "News Drafts Roster"), *counts

    fill(archive, response(B, "Who are you?", "2019-01-01", 401))
    held, said = by_command()
    assert held == "Drafts Roster"
    assert "holds 2 private captures" in said
    with Library(archive) as opened:
        club = opened.save(Collection(title="Club")).name
        opened.label(name, collection=club)
        with pytest.raises(UsageError, match="with_private"):
            opened.export(tmp_path / "club.wacz", Selection(collection=club))
    refusal = ask(f"{web}/export?collection={club}")
    assert refusal.status == 400
    assert "private=yes" in refusal.text
    page = ask(f"{web}/collections/{club}").text
    assert "WACZ with private captures" in page
    assert "Download WACZ" not in page

    fill(archive, response(A, "News"))
    held, said = by_command()
    assert held == "News"
    assert name in said
    assert by_command("--with-private")[0] == "News Drafts Roster"
    assert by_web("") == by_web("private=no") == ("News", "0", "1")
    assert by_web("private=yes") == ("News Drafts Roster", "2", "0")
    assert by_web(f"crawl={name}") == ("Drafts Roster", "2", "0")
    printed_by("export", "wacz", tmp_path / "out.wacz", "-a", archive)
    zipfile.ZipFile(tmp_path / "out.wacz").extractall(tmp_path / "unzipped")
    assert among(everything_in(tmp_path / "unzipped"), "News Drafts Roster") == "News"


def test_only_a_wacz_is_signed_and_only_when_asked(archive, library, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    fill(archive, response(A, "News"))
    web = library()
    (tmp_path / "a.wacz").write_bytes(ask(web + "/export?sign=no").body)
    assert "signedData" not in json.loads(
        zipfile.ZipFile(tmp_path / "a.wacz").read("datapackage-digest.json")
    )
    for query in ("sign=maybe", "private=0", "format=warc&sign=yes"):
        assert ask(f"{web}/export?{query}").status == 400
    with Library(archive) as opened, pytest.raises(UsageError, match="Only a WACZ"):
        opened.export(tmp_path / "a.warc.gz", sign=True)


def test_an_export_and_its_import_count_alike(archive, serve, crawl, tmp_path):
    site = serve({"/": Reply("<p>Tide " * 200)})
    crawl(site.url)
    fill(
        archive, record("resource", f"urn:text:{site.url}", b"Tide", "2020-01-01", Content_Type="text/plain")
    )
    second = crawl(site.url).report.crawl.name
    for number, selection in enumerate((Selection(), Selection(crawl=second))):
        with Library(archive) as ours, Library(tmp_path / f"other{number}", create=True) as theirs:
            written = ours.export(file := tmp_path / f"{number}.wacz", selection).captures
            assert written == theirs.import_files([file])[0].captures == len(list(theirs.archive.captures()))
