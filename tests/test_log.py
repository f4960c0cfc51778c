"""The crawl log: `webkeep log`, `crawl -v` and `on_log`."""

import csv
import json
import os
import pty
import re
import subprocess
import threading
from contextlib import suppress

import pytest

from webkeep import Archive, Crawl, Settings, WebkeepError
from webkeep.archive.secrets.encrypting import encrypt
from webkeep.cli.log_formats import as_heritrix, as_text
from webkeep.frontier import log
from webkeep.frontier.history import History
from webkeep.frontier.log import LogLine
from webkeep.model.exchange import Cause
from webkeep.purge.choice import Criteria
from webkeep.purge.job import purge

from support.archives import WEBKEEP, compressed_rows_in, webkeep
from support.commands import printed_by
from support.ports import free_port
from support.proxy import Proxy
from support.site import Reply, Site, image, links, prose, redirect, text
from support.waiting import until

SITE, TOKEN = "http://site.test/", "9f86d081884c7d659a2feaa0c55ad015"
QUICK = {"max_rate": 0, "retries": 0, "browser": "never", "mobile": "never", "sitemaps": False}
FLAGS = ("--browser", "never", "--mobile", "never", "--no-sitemaps")


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    """An archive, and the lines that its crawl gave out as it ran."""
    home = links("old", "gone", "broken", "private", "http://other.test/", "big.iso")
    routes = {
        "/": home + "<img src=http://cdn.site.test/Logo.png>",
        "/old": redirect("/new"),
        "/new": prose(1),
        "/broken": Reply(status=500),
        "/Logo.png": image("logo"),
        "/robots.txt": text("User-agent: *\nDisallow: /private"),
    }
    site, archive, live = Site(routes), tmp_path_factory.mktemp("log") / "archive", []
    proxy = Proxy({"site.test": site, "cdn.site.test": site})
    Crawl(SITE, archive, Settings(proxy=proxy.address, exclude="iso$", **QUICK), on_log=live.append).run()
    proxy.stop()
    site.stop()
    return archive, live


def rows_of(archive, *options):
    return list(map(json.loads, printed_by("log", "--json", "-a", archive, *options).splitlines()))


def test_each_url_has_one_line_which_agrees_with_its_capture_and_was_given_live(crawled):
    archive, live = crawled
    rows = {row["url"]: row for row in rows_of(archive)}
    assert list(rows) == [line.url for line in live]
    with Archive(archive) as opened:
        for capture in opened.captures():
            names = ("status", "size", "media_type", "digest")
            assert [rows[capture.url][name] for name in names] == [getattr(capture, name) for name in names]
    assert [rows[SITE + "new"][name] for name in ("hops", "via")] == ["LR", SITE + "old"]
    assert printed_by("log", "--format", "JSON", "-a", archive) == printed_by("log", "--json", "-a", archive)
    table = csv.DictReader(printed_by("log", "--csv", "-a", archive).splitlines())
    assert [row["url"] for row in table] == list(rows)


def test_text_has_every_field(crawled):
    said = printed_by("log", "-a", crawled[0])
    when = r"(?m)^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d +"
    assert re.search(
        rf"{when}200 +486 B +text/html +\d+ ms +[\da-f]{{8}} +LR +{SITE}new +from {SITE}old$", said
    )
    assert re.search(rf"{when}skipped[ -]+L +http://other.test/ +\[scope: out of scope\] +from {SITE}$", said)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--status", "4XX,500"], {"gone", "broken"}),
        (["--status", "302"], {"old"}),
        (["--state", "skipped"], {"private", "big.iso", "http://other.test/"}),
        (["--state", "skipped", "--site", "SITE.test"], {"private", "big.iso"}),
        (["--site", "cdn.site.test", "--type", "image"], {"http://cdn.site.test/Logo.png"}),
        (["--site", "site.test", "--url", "logo*PNG"], {"http://cdn.site.test/Logo.png"}),
        (["--site", "ite.test"], set()),
        (["--rule", "robots"], {"private"}),
        (["--rule", "scope", "--since", "2001"], {"big.iso", "http://other.test/"}),
        (["--until", "2001"], set()),
        (["--device", "phone"], set()),
    ],
)
def test_filters(crawled, options, expected):
    assert {row["url"].removeprefix(SITE) for row in rows_of(crawled[0], *options)} == expected


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--status", "4x"], "not a status"),
        (["--rule", "x"], "The rules are: address guard"),
        (["--since", "May"], "not a date"),
        (["--site", "a b"], "not a web address"),
        (["--format", "heritrix", "--json"], "Choose one"),
        (["site.test"], "no crawl named 'site.test'.*--url"),
    ],
)
def test_bad_input(crawled, words, complaint):
    with pytest.raises(WebkeepError, match=complaint):
        printed_by("log", "-a", crawled[0], *words)


def test_heritrix_s_twelve_columns(crawled):
    lines = [
        line.split() for line in printed_by("log", "--format", "heritrix", "-a", crawled[0]).splitlines()
    ]
    assert {len(line) for line in lines} == {12}
    by_url = {line[3].removeprefix(SITE): line for line in lines}
    codes = {"": "200", "gone": "404", "private": "-9998", "http://other.test/": "-5000", "big.iso": "-5001"}
    assert {name: by_url[name][1] for name in codes} == codes
    form = rf"[\d-]{{10}}T[\d:]{{8}}\.\d{{3}}Z 200 486 {SITE}new LR {SITE}old text/html #000 \d{{17}}\+\d+ sha256:\w{{64}} - -"
    assert re.fullmatch(form, " ".join(by_url["new"]))
    assert by_url[""][4:6] == ["-", "-"]
    assert by_url["private"][8:] == ["-", "-", "-", "rule:robots.txt,reason:forbidden_by_robots.txt"]
    failures = (
        LogLine(1, SITE, "failed", reason=each.value)
        for each in set(Cause) - {Cause.LOCAL_ADDRESS, Cause.ENDLESS}
    )
    assert "-5002" not in [as_heritrix(line).split()[1] for line in failures]


def test_a_site_s_words_are_harmless_and_a_long_log_survives_a_closed_pipe(archive):
    evil = "a b\n2001 forged\r\x1b]0;title\x07\u2028\u202e"
    line = LogLine(1, SITE, "failed", "", None, None, None, evil, evil, 200, 1, evil)
    assert (len(as_text(line).splitlines()), len(as_heritrix(line).split())) == (1, 12)
    with Archive(archive, create=True) as opened:
        crawl, _ = History(opened.catalog).begin("any", [SITE], None, fresh=True)
        with opened.catalog.write() as connection:
            for _ in range(50):
                log.append(connection, crawl.id, [line] * 50)
    for kind in ("text", "heritrix"):
        said = printed_by("log", "--format", kind, "-a", archive)
        assert (said.count("forged") >= 2500, said.replace("\n", "").isprintable()) == (True, True)
    with subprocess.Popen(
        [*WEBKEEP, "log", "-a", archive], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as run:
        run.stdout.readline()
        run.stdout.close()
        assert run.stderr.read() == b""


def follow(address, serve):
    """A page is held back until the follower has begun to print."""
    may_answer, live = threading.Event(), []
    site = serve(
        {"/": links("held", "http://other.test/"), "/held": lambda _: may_answer.wait(60) and prose(1)}
    )
    job = Crawl(site.url, address, Settings(**QUICK), on_log=live.append)
    (running := threading.Thread(target=job.run)).start()
    try:
        until(lambda: site.hits_of("/held"))
        command = [*WEBKEEP, "log", "--follow", "--csv", "-a", address]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as follower:
            heading = follower.stdout.readline()
            may_answer.set()
            followed = [row["url"] for row in csv.DictReader([heading, *follower.stdout])]
        running.join(60)
    finally:
        job.leave()
    assert (follower.returncode, followed) == (0, [line.url for line in live])
    # The line of robots.txt has no fixed place, since parsers work side by side.
    followed.remove(site.url + "robots.txt")
    assert followed == [site.url, "http://other.test/", site.url + "held"]
    return site


def test_it_follows_a_crawl_to_its_end(serve, archive):
    follow(archive, serve)


def test_it_follows_a_cluster_s_crawl_and_why_reads_it(cluster, serve):
    cluster.init().start(1)
    site = follow(cluster.address, serve)
    assert f"seed  {site.url}" in printed_by("why", "other.test", "-a", cluster.address)
    assert site.url + "held" in printed_by("why", site.url + "held/", "-a", cluster.address)


def test_verbose_lines_stand_whole_above_the_progress_and_leave_json_alone(serve, archive):
    has_progress = threading.Event()
    site = serve({"/": links("held"), "/held": lambda _: has_progress.wait(60) and prose(1)})
    screen, terminal = pty.openpty()
    command = [*WEBKEEP, "crawl", site.url, "-v", "--json", "-a", archive, *FLAGS]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ) as run:
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
                if b"to go" in shown:
                    has_progress.set()
        os.close(screen)
        assert json.load(run.stdout)["pages"] == 2
    # What is left of each line once it has been erased for the last time.
    left = [
        re.sub(r"\x1b\[[?\d;]*\w|\r", "", each.rpartition("\x1b[2K")[2])
        for each in shown.decode().split("\n")
    ]
    assert b"to go" in shown
    assert set(printed_by("log", "-a", archive).splitlines()[1:]) <= set(left)


def test_wget_s_v_prints_it_and_a_closed_pipe_does_not_end_the_crawl(serve, archive, tmp_path):
    site = serve({"/": Reply("home", wait=0.3)})
    command = [*WEBKEEP, "wget", "-v", "--spider", site.url]
    options = {"cwd": tmp_path, "env": os.environ | {"WEBKEEP_ARCHIVE": str(archive)}}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, **options) as run:
        assert site.url.encode() in run.stderr.readline()  # The line of the page or of robots.txt.
        run.stderr.close()
    assert run.returncode == 0


def test_it_holds_no_secret(serve, proxy_to, archive, tmp_path):
    secrets = {
        name: f"{name[0]}{TOKEN[::-1]}{number}x"
        for number, name in enumerate(["user", "header", "cookie", "proxy", "seed", "link"])
    }
    (cookies := tmp_path / "cookies.txt").write_text(
        f"site.test\tFALSE\t/\tFALSE\t0\tsessionid\t{secrets['cookie']}\n"
    )
    inside = (
        f"/inbox?s={secrets['cookie']}",
        f"/k/{secrets['header']}",
        f"/to?access_token={secrets['link']}",
    )
    home = links(*inside, f"http://other.test/?sid={secrets['cookie']}") + "<img src=https://down.test/a.png>"
    site = serve(
        {
            "/": home,
            "/to": redirect(f"/inbox?pw={secrets['user']}"),
            "/inbox": links("/last"),
            "/robots.txt": "",
        }
    )
    options = {
        "user": f"me:{secrets['user']}",
        "headers": f"X-Api-Key: {secrets['header']}",
        "cookies": cookies,
        "allow_link": ".",
    }
    proxy = f"http://me:{secrets['proxy']}@{proxy_to({'site.test': site}).address}"
    live = []
    for via in (proxy, f"socks5h://me:{secrets['proxy']}@127.0.0.1:{free_port()}"):
        settings = Settings(proxy=via, **options, **QUICK)
        Crawl(f"{SITE}?access_token={secrets['seed']}", archive, settings, on_log=live.append).run()
    assert {*inside, "/last"} <= set(site.paths)
    assert Cause.PROXY.value in {line.reason for line in live}
    written = repr(live) + compressed_rows_in(archive / "catalog.sqlite").decode()
    assert [name for name, value in secrets.items() if value in written] == []
    assert "Captured" in printed_by("why", SITE + inside[0][1:], "-a", archive)


def test_a_late_credential_is_masked_in_it(serve, crawl, archive):
    late = Reply("<p>Welcome", headers={"Authorization": f"Bearer {TOKEN}"})
    site = serve({"/": links(f"/a?h={TOKEN}", f"http://other.test/{TOKEN}"), "/a": links("/b"), "/b": late})
    crawl(site.url, headers=["Cookie: member=1"], sitemaps=False)
    assert TOKEN.encode() not in compressed_rows_in(archive / "catalog.sqlite")
    rows = {re.sub(r"masked-\w+", "*", row["url"]).removeprefix(site.origin): row for row in rows_of(archive)}
    assert set(rows) == {"/robots.txt", "/", "/a?h=*", "/b", "http://other.test/*"}
    assert rows["/b"]["via"] == rows["/a?h=*"]["url"]
    with Archive(archive) as opened:
        assert rows["/"]["digest"] == opened.find(site.url).digest


def test_it_is_encrypted_with_its_archive_and_a_purge_takes_lines_out(serve, crawl, archive):
    site = serve({"/": links("quokka"), "/quokka": links("kept", "http://other.test/"), "/kept": prose(1)})
    crawl(site.url, sitemaps=False)
    with Archive(archive) as opened, opened.catalog.read() as connection:
        rows = connection.exec_driver_sql("SELECT lines FROM crawl_log").scalars().all()
    assert rows[-1] in (archive / "catalog.sqlite").read_bytes()
    encrypt(archive, "ebb and flow")
    stored = b"".join(path.read_bytes() for path in archive.rglob("*") if path.is_file())
    assert not any(row[:40] in stored for row in rows)
    with Archive(archive, passphrase="ebb and flow") as opened:
        purge(opened, Criteria(pages=[site.url + "quokka"]))
    left = {row["url"].removeprefix(site.origin): row["via"] for row in rows_of(archive)}
    assert left == {"/robots.txt": None, "/": None, "/kept": None}
    assert "the earlier steps were not recorded" in printed_by("why", site.url + "kept", "-a", archive)
    assert "passphrase" in webkeep("log", "-a", archive, input="").stderr.lower()
