"""Several workers do what one machine does, and keep to each host's limits together."""

import json
import os
from collections import Counter
from contextlib import closing
from itertools import pairwise

import pytest

from webkeep import Archive, Settings
from webkeep.cluster.archive import SharedArchive
from webkeep.cluster.uploads import Uploader
from webkeep.frontier.traps import Traps
from webkeep.model.address import Address

from support.archives import everything_in, records, webkeep
from support.cluster import PASSWORD as DATABASE_PASSWORD
from support.cluster import S3_SECRET, captured
from support.members import FLOWS, PASSWORD, SESSION, members_area
from support.site import Reply, by_extension, data, links, prose, redirect, script, scripted, text
from support.waiting import until
from support.web import Web


@pytest.mark.parametrize(
    "divide", ["host", *(pytest.param(each, marks=pytest.mark.thorough) for each in ("range", "url"))]
)
def test_three_workers_capture_what_one_machine_does(cluster, serve, crawl, archive, divide):
    web = Web(serve)
    crawl(*web.seeds, mobile="auto", retry_wait=0.1)
    web.forget()
    cluster.init().start(3, "--max-connections", "4")
    summary = cluster.crawl(*web.seeds, divide=divide, mobile="auto", **web.limits)
    assert summary.is_complete
    assert captured(cluster.address) == captured(archive)
    web.assert_limits_were_kept()
    assert all(len(site.hits_of("/robots.txt")) == 1 for site in web.sites)
    assert all(len(site.hits_of(f"/{n}.html")) == 1 for site in web.plain for n in range(1, 30))
    stored = Counter(each.type for each in records(cluster.store) if (each.url or "").endswith("logo.png"))
    assert stored["response"] == 1
    assert stored["revisit"] == len(web.plain) - 1
    workers = json.loads(webkeep("status", "-a", cluster.address, "--json").stdout)["workers"]
    assert len(workers) == 3
    assert (
        sum(each["urls"] > 0 for each in workers) > 1
    )  # So small a crawl may be over before one gets a job.


def test_a_large_site_is_split_into_ranges_that_share_its_pace(cluster, serve):
    site = serve(
        {"/": links(*(f"/{n}" for n in range(450))), "*": lambda hit: Reply(prose(hit.path), wait=0.02)}
    )
    cluster.init().start(3, "--max-connections", "2")
    cluster.job(site.url, divide="range", connections=3, sitemaps=False).detach()
    until(lambda: len(cluster.query("SELECT * FROM ranges")) >= 3)
    until(lambda: len(cluster.query("SELECT DISTINCT holder FROM entries WHERE holder > 0")) > 1)
    until(cluster.is_idle)
    assert sorted(site.paths) == sorted(["/", *(f"/{n}" for n in range(450))])
    assert max(hit.in_flight for hit in site.hits) <= 3


@pytest.mark.parametrize("divide", [pytest.param("host", marks=pytest.mark.thorough), "url"])
def test_a_trap_is_parked_for_all(cluster, serve, divide):
    def calendar(hit):
        day = int(hit.query["day"])
        return "<h1>No events</h1>" + links(*(f"/calendar?day={day * 4 + n}" for n in range(1, 5)))

    site = serve({"/": links("/calendar?day=0", "/about"), "/about": prose(1), "/calendar": calendar})
    cluster.init().start(2)
    assert cluster.crawl(site.url, divide=divide).is_complete
    assert "/about" in site.paths
    assert len(site.hits) < 500
    with Archive(cluster.address) as opened:
        assert Traps(opened.catalog).all()[0][:2] == (f"{site.host}/calendar?day=*", "parked")


def test_budgets_hold_across_workers_and_the_crawl_resumes(cluster, serve):
    def page(hit):
        return prose(hit.path) + f"<img src={hit.path}.png>" + links(*(f"/{n}.html" for n in range(60)))

    def answer(hit):
        return page(hit) if hit.path.endswith(("/", ".html")) else by_extension(hit)

    sites = [serve({"*": answer}) for _ in range(3)]
    seeds = [site.url for site in sites]
    cluster.init().start(3)

    def pages():
        return [sum(not path.endswith(".png") for path in site.paths) for site in sites]

    first = cluster.crawl(*seeds, divide="url", max_pages=40)
    assert (first.report.crawl.reason, sum(pages())) == ("--max-pages was reached", 40)
    assert (first.report.pages, first.report.other_files) == (40, 40)
    before = pages()
    second = cluster.crawl(*seeds, divide="range", max_host_pages=7)
    assert "--max-host-pages was reached on" in second.report.crawl.reason
    assert pages() == [count + 7 for count in before]
    assert cluster.crawl(*seeds).is_complete
    assert pages() == [61] * 3


def test_a_host_that_asks_for_hours_is_left_for_later(cluster, serve):
    busy = serve({"/": links("/a", "/b"), "/a": Reply(status=429, headers={"Retry-After": "7200"}, wait=0.1)})
    other = serve({"/": prose(1)})
    cluster.init().start(2)
    summary = cluster.crawl(busy.url, other.url, divide="url", connections=1)
    assert f"{busy.host} was left for later: it asks for a pause" in summary.report.crawl.reason
    assert (busy.paths, other.paths) == (["/", "/a"], ["/"])


def test_a_host_name_too_long_for_the_database_is_no_address(cluster, serve):
    far = f"http://{os.urandom(2000).hex()}.test/"
    site = serve({"/robots.txt": redirect(far), "/": f"<title>A\0</title><img src={far}>"})
    cluster.init().start(1)
    assert cluster.crawl(site.url).report.pages == 1


def test_what_was_denied_is_asked_again_with_a_script_s_cookie(cluster, serve):
    def members_only(hit):
        return prose(1) if "pass=1" in hit.headers.get("Cookie", "") else Reply(status=403)

    site = serve({"/": scripted("document.cookie='pass=1'", links("/inside")), "/inside": members_only})
    cluster.init().start(1)
    cluster.start(1, browser="auto")
    assert cluster.crawl(site.url, browser="auto", divide="url").is_complete
    assert (site.url + "inside", 200, None) in captured(cluster.address)


def test_workers_open_every_look_alike(cluster, serve):
    source = "location.pathname == '/5' && fetch(location.pathname + '.json')"
    pages = {f"/{n}": f"<script src=/site.js></script>{prose(n, 60 * n + 60)}" for n in range(6)}
    site = serve({"/": links(*pages), **pages, "/site.js": script(source), "*": by_extension})
    cluster.init().start(1, browser="auto")
    summary = cluster.crawl(site.url, browser="auto", divide="url")
    assert (summary.is_complete, summary.report.rendered.pages) == (True, len(pages))
    assert (site.url + "5.json", 200, None) in captured(cluster.address)


def test_a_worker_without_a_browser_leaves_rendering_to_one_with(cluster, serve, browse, archive):
    parts = serve({"*": by_extension})
    button = f"show('loaded');$('button').onclick=()=>get('more').then(()=>fetch('{parts.url}far'+'.json'))"
    button += ";fetch('/',{headers:{'X-Part':1}}).then(r=>r.json()).then(part=>show(part))"
    pages = {f"/{n}.html": scripted(f"show('page{n}')", prose(n)) for n in range(3)}
    home = scripted(button, "<button>More</button>" + links(*pages))
    site = serve(
        {"/": lambda hit: data("variant") if hit.headers["X-Part"] else home, **pages, "*": by_extension}
    )
    browse(site.url)
    cluster.init(in_s3=True).start(1)
    cluster.job(site.url, browser="auto", sitemaps=False).detach()
    until(lambda: cluster.query("SELECT count(*) FROM renders WHERE holder IS NULL") == [(4,)])
    assert not cluster.is_idle()
    cluster.start(1, browser="auto")
    until(cluster.is_idle)
    assert {(url, 200, None) for url in (parts.url + "far.json", site.url + "variant.png")} <= set(
        captured(cluster.address)
    )
    assert captured(cluster.address) == captured(archive)
    assert webkeep("verify", site.url, "-a", cluster.address).returncode == 0


def test_a_flow_signs_in_for_all_and_no_secret_is_written(cluster, serve, postgres, tmp_path):
    site = members_area(serve)
    (flow := tmp_path / "in.json").write_text(FLOWS["in.json"])
    cluster.init()
    workers = cluster.start(2) + cluster.start(1, browser="auto")
    job = cluster.job(site.url, flows=flow, browser="auto", divide="url", user="name:basic-Secret1")
    job.detach()
    flow.unlink()
    seen = []
    while not cluster.is_idle():
        seen += [
            cluster.query(f"SELECT * FROM {table}") for table in ("procrastinate_jobs", "orders", "notes")
        ]
    assert {(f"{site.url}{n}.html", 200, None) for n in range(30)} <= captured(cluster.address)
    assert not {"/logout", "/x7", "/items/1/delete"} & set(site.paths)
    assert cluster.query("SELECT * FROM orders") == []
    written = [
        everything_in(cluster.store),
        postgres.log.read_bytes(),
        repr(seen).encode(),
        cluster.compressed_rows(),
    ]
    written += [worker.log.read_bytes() for worker in workers]
    for secret in (PASSWORD, "correct+horse", SESSION, "basic-Secret1", DATABASE_PASSWORD, S3_SECRET):
        assert secret.encode() not in b"".join(written)


def test_a_run_ends_by_masking_late_credentials_and_listing_block_pages(cluster, serve):
    given, late = "k3J9xQ2mZp7Lw5Vb8Rt4Yc6N", "Zq8xK2vP9mL4wR7tY1uB5nC3"
    pages = {
        f"/?access_token={given}": f"<p>{late}" + links("/a", "/b"),
        "/a": f"<script>start({{'access_token': '{late}'}})</script>",
        "/b": "<title>Just a moment...</title>",
    }
    site = serve(pages)
    cluster.init().start(1)
    report = cluster.crawl(f"{site.url}?access_token={given}").report
    assert (report.pages, [each.example for each in report.problems]) == (2, [site.url + "b"])
    written = everything_in(cluster.store) + cluster.compressed_rows() + repr(report).encode()
    assert not [token for token in (given, late) if token.encode() in written]


def test_a_node_that_is_slow_to_leave_an_ended_run_does_not_prevent_masking(cluster):
    cluster.init()
    with (
        SharedArchive(Address.of(cluster.address)) as archive,
        closing(Uploader(archive, None, "ended", Settings())),
        archive.folder.alone(),
    ):
        assert list(archive.folder.spools.iterdir())


def test_rounds_run_in_the_cluster_until_they_are_stopped(cluster, serve):
    site = serve({"/": lambda hit: Reply(prose(hit.nth), headers={"Cache-Control": "no-store"})})
    cluster.init().start(1)
    handed = webkeep(
        "crawl", site.url, "-a", cluster.address, "--every", "2s", "--detach", "--browser", "never"
    )
    assert (handed.returncode, DATABASE_PASSWORD in handed.stdout) == (0, False)
    until(lambda: len(cluster.query("SELECT * FROM crawls WHERE state = 'finished'")) >= 2)
    assert "is stopping" in webkeep("stop", "-a", cluster.address).stdout
    until(lambda: cluster.is_idle() and not cluster.query("SELECT * FROM orders"))
    assert "No crawl is running" in webkeep("stop", "-a", cluster.address).stdout


def test_a_crawl_delay_holds_between_two_crawls(cluster, serve):
    pages = {f"/{part}/": links(*(f"/{part}/{n}" for n in range(4))) for part in "ab"}
    site = serve({"/robots.txt": text("User-agent: *\nCrawl-delay: 0.2"), **pages, "/old": redirect("/a/")})
    cluster.init().start(2)
    for path in pages:
        cluster.job(site.origin + path, sitemaps=False).detach()
    until(cluster.is_idle)
    times = [hit.at for hit in site.hits if hit.path != "/robots.txt"]
    assert len(times) == 10
    assert min(later - earlier for earlier, later in pairwise(times)) >= 0.2
