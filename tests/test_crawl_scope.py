"""Which URLs a crawl fetches, and in what order."""

import pytest

from support.archives import held
from support.site import Reply, image, links, redirect, text


def test_a_crawl_takes_its_folder_and_requisites_from_anywhere(serve, crawl, archive, problems):
    cdn = serve(
        {"/s.css": Reply("p{background:url(a.png)}", "text/css"), "/a.png": image("a"), "/away": "away"}
    )
    site = serve(
        {
            "/d/": links("one", "gone", "/up", cdn.url + "away")
            + f"<link rel=stylesheet href={cdn.url}s.css>",
            "/d/one": links("One", "./one#a", "x/../one") + "<img src=/b.png><a rel=nofollow href=two></a>",
            "/d/One": "other",
            "/d/two": "two",
            "/b.png": image("b"),
        }
    )
    summary = crawl(site.url + "d/")
    assert sorted(site.paths) == ["/b.png", "/d/", "/d/One", "/d/gone", "/d/one", "/d/two"]
    assert held(archive, cdn) == {"/s.css", "/a.png"}
    assert problems() == {
        site.url + "d/gone": ("dead", "404 Not Found"),
        site.url + "up": ("skipped", "out of scope"),
        cdn.url + "away": ("skipped", "out of scope"),
    }
    assert (summary.is_complete, summary.report.pages, summary.report.other_files) == (True, 4, 3)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"scope": "page"}, "/ /i.png"),
        ({"depth": 1}, "/ /i.png /a /b"),
        ({"include": ["/a"]}, "/ /i.png /a /a2"),
        ({"exclude": [r"\.png$", "/a$"]}, "/ /b"),
    ],
)
def test_options_narrow_a_crawl(serve, crawl, options, expected):
    site = serve({"/": links("a", "b") + "<img src=i.png>", "/a": links("a2"), "*": "leaf"})
    crawl(site.url, **options)
    assert set(site.paths) == set(expected.split())


def test_exclude_related_keeps_to_the_seeds_hosts(serve, crawl):
    other = serve({})
    site = serve({"/d/": f"<img src=/a.png><img src={other.url}b.png>"})
    crawl(site.url + "d/", exclude_related=True)
    assert (site.paths, other.hits) == (["/d/", "/a.png"], [])


def test_depth_counts_the_shortest_way_whichever_answers_first(serve, crawl, archive):
    site = serve(
        {
            "/": links("slow", "a"),
            "/slow": lambda _: Reply(links("c"), wait=1),
            "/a": links("b"),
            "/b": links("c"),
            "/c": links("d"),
            "/d": links("e"),
        }
    )
    crawl(site.url, depth=3)
    assert held(archive, site) == {"/", "/slow", "/a", "/b", "/c", "/d"}


def test_a_url_is_fetched_in_the_best_role_that_it_has(serve, crawl, archive):
    site = serve(
        {
            "/d/": links("/big.png", "later") + "<img src=page>",
            "/d/later": Reply(links("page") + "<img src=/big.png>", wait=0.3),
            "/d/page": links("end"),
            "*": "leaf",
        }
    )
    crawl(site.url + "d/")
    assert {"/big.png", "/d/end"} < held(archive, site)


def test_requisites_come_before_further_pages(serve, crawl):
    pages = {f"/{n}": f"<img src={n}.png>" for n in range(4)}
    site = serve({"/": links(*pages) + "<img src=first.png>", **pages, "*": image("x")})
    crawl(site.url, delay=0.4, sitemaps=False)
    assert site.paths == ["/", "/first.png", "/0", "/0.png", "/1", "/1.png", "/2", "/2.png", "/3", "/3.png"]


def test_a_seed_keeps_its_scope_through_https_and_www(serve, proxy_to, crawl, archive, tls, ca_file):
    secure = serve({"/": redirect("/en/home"), "/en/home": links("/about"), "/about": "us"}, tls=tls)
    plain = serve({"/": redirect("https://www.site.test/", 301)})
    proxy = proxy_to({"site.test": plain, "www.site.test:443": secure})
    crawl("http://site.test/", proxy=proxy.address, ca_file=ca_file)
    assert "https://www.site.test/about" in held(archive)


def test_a_seed_that_leaves_its_site_gives_one_page_and_says_so(serve, proxy_to, crawl, notices):
    new = serve({"/": links("more") + "<img src=a.png>"})
    proxy = proxy_to({"old.test": serve({"/": redirect("http://new.test/")}), "new.test": new})
    summary = crawl("http://old.test/", proxy=proxy.address)
    assert new.paths == ["/", "/a.png"]
    assert "only that page is saved" in notices[0]
    assert summary.seed_errors == []


def test_a_folder_named_without_its_slash_is_still_the_scope_after_resuming(serve, crawl):
    site = serve({"/d": redirect("/d/"), "/d/": links("a"), "/d/a": links("/outside", "b"), "/d/b": "end"})
    crawl(site.url + "d", max_pages=1)
    assert crawl(site.url + "d").is_complete
    assert site.paths == ["/d", "/d/", "/d/a", "/d/b"]


def test_links_seen_before_a_seed_moved_are_judged_again(serve, crawl):
    site = serve(
        {
            "/a/": links("/new/x"),
            "/old/": Reply(status=301, headers={"Location": "/new/"}, wait=0.5),
            "*": "page",
        }
    )
    crawl(site.url + "a/", site.url + "old/")
    assert "/new/x" in site.paths


def test_a_seed_without_a_scheme_tries_the_other(serve, crawl, archive, tls, ca_file):
    site = serve({"/": links("a"), "/a": "a"}, tls=tls)
    summary = crawl(site.host, ca_file=ca_file, retries=0)
    assert (summary.seed_errors, summary.report.problems) == ([], [])
    assert held(archive, site) == {"/", "/a"}


def test_redirects_end(serve, crawl, problems):
    site = serve(
        {
            "/": links("a", "n0", "file"),
            "/a": redirect("b"),
            "/b": redirect("a"),
            "/file": redirect("file:///etc/passwd"),
            "*": lambda hit: redirect(f"n{int(hit.path[2:]) + 1}") if hit.path[1] == "n" else None,
        }
    )
    crawl(site.url)
    assert sorted(reason for _, reason in problems().values()) == [
        *["endless redirects"] * 2,
        "redirect to no web address",
    ]
    assert len(site.paths) < 30


@pytest.mark.parametrize("gate", ["/", "/gate"])
def test_a_redirect_that_sets_a_cookie_may_come_back(serve, crawl, archive, gate):
    def home(hit):
        return links("in") if hit.headers["Cookie"] else redirect(gate, **{"Set-Cookie": "seen=1"})

    site = serve({"/": home, "/gate": redirect("/"), "/in": "in"})
    crawl(site.url)
    assert held(archive, site) == {"/", "/in"}


def test_sitemaps_add_pages_within_the_scope(serve, crawl, problems):
    site = serve({"/d/": "home", "/d/orphan": "found", "/robots.txt": text("Sitemap: /index.xml")})
    site.routes["/index.xml"] = Reply(
        "<sitemapindex><sitemap><loc>/list</loc></sitemap></sitemapindex>", "text/xml"
    )
    site.routes["/list"] = text(f"{site.url}d/orphan\n{site.url}elsewhere")
    crawl(site.url + "d/")
    assert site.paths == ["/d/", "/index.xml", "/list", "/d/orphan"]
    assert problems() == {}


def test_a_huge_hosts_sitemaps_are_given_up_where_they_bring_nothing(serve, crawl, problems):
    index = "".join(f"<sitemap><loc>/map{n}</loc></sitemap>" for n in range(300))
    site = serve(
        {
            "/d/": "home",
            "/sitemap.xml": Reply(f"<sitemapindex>{index}</sitemapindex>", "text/xml"),
            "*": text(""),
        }
    )
    crawl(site.url + "d/", max_rate=100)
    assert 50 <= len(site.paths) < 200
    assert {state for state, _ in problems().values()} == {"skipped"}


def test_only_the_start_of_a_url_that_is_too_long_is_reported(serve, crawl, problems):
    site = serve({"/": f"<img src=/{'x' * 1_000_000}>"})
    crawl(site.url)
    assert site.paths == ["/"]
    assert [(len(url) < 9000, problem) for url, problem in problems().items()] == [
        (True, ("skipped", "URL too long"))
    ]
