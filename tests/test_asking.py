"""A crawl asks as Chromium would, and takes what a visitor would have."""

import re
import ssl

import pytest

from webkeep.model.devices import DESKTOP
from webkeep.model.version import VERSION

from support.archives import held, webkeep
from support.site import Reply, by_extension, image, links, script, scripted, text

FULL_CHROMIUM = True
EVERY_KIND = """<!doctype html><link rel=stylesheet href={other}/look.css><link rel=icon href=/icon.png>
<link rel=preload as=fetch href=/early.json crossorigin><link rel=preload as=font href=/face crossorigin>
<script src=/classic.js></script><script type=module src={other}/module.js></script>
<img src={other}/photo><img src=/shared.png crossorigin><img src={other}/shy.png referrerpolicy=no-referrer>
<video src=/film.mp4><track default src=/words.vtt></video><audio src=/song></audio>
<iframe src={other}/frame></iframe><object data=/object></object><embed src=/embed>
<p>Text</p><a href=/next>Next</a><script>fetch('/data' + '.json', {{headers: {{'X-Kind': 'all'}}}})</script>"""
# The headers in which a crawl differs from Chromium on purpose, as `docs/crawling.md` says.
NEVER_THE_SAME = {
    "accept-encoding",
    "connection",
    "range",
    "sec-fetch-storage-access",
    "user-agent",
    "sec-ch-ua",
}


def any_part(hit):
    bodies = {
        "/look.css": Reply(
            "@font-face { font-family: x; src: url(type) } p { font-family: x; background: url(paper) }",
            "text/css",
        ),
        "/module.js": script("import './imported.js'"),
    }
    reply = bodies.get(hit.path) or (script("") if hit.path.endswith(".js") else Reply("Part"))
    reply.headers["Access-Control-Allow-Origin"] = "*"
    return reply


def requests_to(*sites):
    def told(hit):
        sent = {
            name.lower(): value for name, value in hit.headers.items() if name.lower() not in NEVER_THE_SAME
        }
        return sent | {"accept": re.sub(r"image/jxl,|,application/signed-exchange.*", "", sent["accept"])}

    hits = [hit for site in sites for hit in site.hits if hit.path not in ("/robots.txt", "/icon.png")]
    return {hit.path: told(hit) for hit in hits if hit.path != "/favicon.ico"}


def test_each_kind_of_part_is_asked_for_as_chromium_asks(serve, tls, ca_file, tab, archive):
    other, site = serve({"*": any_part}), serve({"*": any_part}, tls=tls)
    site.routes["/"] = EVERY_KIND.format(other=f"http://localhost:{other.port}")
    tab.goto(site.url, wait_until="networkidle")
    tab.click("a")
    tab.wait_for_load_state("networkidle")
    expected = requests_to(site, other)
    assert len(expected) == 20
    for each in (site, other):
        each.hits.clear()
    options = ["--ca-file", ca_file, "--no-check", "--no-sitemaps", "--mobile", "never", "--max-rate", 0]
    assert webkeep("crawl", site.url, "-a", archive, *options).returncode == 0
    asked = requests_to(site, other)
    assert asked.keys() == expected.keys()
    for path, headers in asked.items():
        assert headers == expected[path], path
    sent = [hit.headers for hit in site.hits + other.hits]
    assert len({(each["User-Agent"], each["Sec-CH-UA"]) for each in sent}) == 1
    assert {each["Accept-Encoding"] for each in sent} == {"gzip, br", "identity"}
    assert re.fullmatch(rf"Mozilla/5.0 \(X11; .* Chrome/\d+.* webkeep/{VERSION}\)", sent[0]["User-Agent"])


def test_scripts_are_told_what_the_site_is_told(serve, browse):
    told = "[navigator.userAgent, JSON.stringify(navigator.userAgentData), navigator.languages, navigator.webdriver]"
    site = serve({"/": scripted(f"fetch('/told?' + new URLSearchParams({{it: {told}}}))")})
    browse(site.url, explore="off")
    (said,) = (hit.query["it"] for hit in site.hits if hit.query)
    assert said.startswith(DESKTOP.user_agent)
    assert said.endswith('"mobile":false,"platform":"Linux"},en-US,en,false')
    assert "Headless" not in said


@pytest.mark.parametrize(
    ("policy", "own", "foreign"),
    [
        ("", "page", ""),
        ("no-referrer", None, None),
        ("same-origin", "page", None),
        ("unknown, origin", "", ""),
        ("unsafe-url", "page", "page"),
        ("no-referrer-when-downgrade", "page", "page"),
    ],
)
def test_the_referrer_follows_the_page_s_policy(serve, crawl, policy, own, foreign):
    other = serve({"*": by_extension})
    markup = f"<img src=own.png><img src={other.url}foreign.png>"
    site = serve({"/page": Reply(markup, headers={"Referrer-Policy": policy}), "*": by_extension})
    crawl(site.url + "page")
    sent = [
        each.hits_of(path)[0].headers["Referer"]
        for each, path in ((site, "/own.png"), (other, "/foreign.png"))
    ]
    assert sent == [path if path is None else site.url + path for path in (own, foreign)]


@pytest.mark.parametrize(
    ("group", "options", "taken"),
    [
        ("*", {}, ["/a.png"]),
        ("*", {"robots": "obey"}, []),
        ("WebKeep", {}, []),
        ("harvester", {}, ["/a.png", "/a.pdf"]),
        ("harvester", {"user_agent": "Harvester/2"}, []),
    ],
)
def test_robots_txt_keeps_a_page_s_parts_only_from_a_crawler_that_it_names(
    serve, crawl, group, options, taken
):
    cdn = serve(
        {"/robots.txt": text(f"User-agent: {group}\nDisallow: /\nCrawl-delay: 600"), "*": by_extension}
    )
    site = serve({"/": f"<img src={cdn.url}a.png>" + links(cdn.url + "a.pdf")})
    crawl(site.url, **options)
    assert sorted(cdn.paths) == sorted(taken)


def test_a_part_is_fetched_though_its_host_s_robots_txt_fails(serve, crawl):
    cdn = serve({"/robots.txt": Reply(status=500), "*": by_extension})
    crawl(serve({"/": f"<img src={cdn.url}a.png>"}).url, retries=0)
    assert cdn.paths == ["/a.png"]


def test_a_crawl_that_began_strict_resumes_and_gets_the_parts_that_it_left(serve, crawl):
    routes = {
        "/": "<img src=/img/a.png>" + links("1.html"),
        "/robots.txt": text("User-agent: *\nDisallow: /img"),
    }
    site = serve({**routes, "*": by_extension})
    assert not crawl(site.url, robots="obey", max_pages=1).is_complete
    assert crawl(site.url).is_complete
    assert sorted(site.paths) == ["/", "/1.html", "/img/a.png"]


@pytest.mark.parametrize(
    ("scope", "files"), [("prefix", ["/uploads/a.pdf", "/uploads/late.zip"]), ("page", [])]
)
def test_a_file_belongs_to_the_page_that_links_to_it(serve, crawl, archive, scope, files):
    cdn, photos, stranger = (serve({"*": lambda hit: image(hit.path)}) for _ in range(3))
    post = f"<img src={cdn.url}logo.png>" + links("/uploads/late.zip", cdn.url + "b.docx")
    home = f"<a href='{photos.url}full.JPG?v=1&amp;w=2'><span><img src=/thumb.png></span></a>"
    home += links(
        "post",
        "/uploads/a.pdf",
        "/about.html",
        cdn.url + "b.docx",
        stranger.url + "c.pdf",
        stranger.url + "d.png",
    )
    site = serve({"/blog/": home, "/blog/post": post, "*": lambda hit: image(hit.path)})
    crawl(site.url + "blog/", scope=scope, sitemaps=False)
    assert sorted(path for path in site.paths if "blog" not in path) == ["/thumb.png", *files]
    assert (photos.paths, stranger.paths) == (["/full.JPG?v=1&w=2"], [])
    assert held(archive, cdn) == ({"/logo.png", "/b.docx"} if files else set())


def test_a_handler_s_address_is_held_back_by_its_control_s_words(serve, crawl):
    buttons = "<button onclick=\"location='/notes/7'\">Read</button><input type=button value=Delete onclick=\"location.href='/x/7?back=%2F&file=a.jpg'\">"
    site = serve({"/": buttons, "*": "Note"})
    crawl(site.url, sitemaps=False)
    assert site.paths == ["/", "/notes/7"]


WALL = """
if (localStorage.answer === 'yes') get(location.pathname.slice(1) + '-film');
if (!document.cookie) {
  document.body.insertAdjacentHTML('beforeend', `<div style="position: fixed; inset: 0">We use cookies.
    <button value=some>Allow selection</button><button value=yes>Accept all</button><button value=no class=btn-deny>Elutasít</button></div>`);
  $('div').onclick = ({target}) => {
    document.cookie = 'answer=' + (localStorage.answer = target.value);
    if (target.value === 'yes') get('at-once');
    $('div').remove() } }"""


@pytest.mark.parametrize("is_signed_in", [False, True])
def test_what_accepting_cookies_loads_is_captured_on_every_page_but_never_for_a_member(
    serve, browse, is_signed_in
):
    pages = {f"/{name}": scripted(WALL, links(onward)) for name, onward in ("ab", "bc", "ca")}
    site = serve({**pages, "*": by_extension})
    browse(site.url + "a", explore="normal", user="me:sesame" if is_signed_in else None)
    accepted = set() if is_signed_in else {"/at-once.json", "/a-film.json", "/b-film.json", "/c-film.json"}
    assert set(site.paths) == set(pages) | accepted
    assert all("yes" not in hit.headers.get("Cookie", "") for hit in site.hits if hit.path in pages)


def test_a_page_that_notes_something_and_reloads_is_seen_loaded_and_replays(serve, browse):
    source = "if (sessionStorage.ready) get('article').then(() => document.body.append('Cold engines'));"
    source += "else { sessionStorage.ready = 1; setTimeout(() => location.reload(), 2000) }"
    site = serve({"/": scripted(source), "*": by_extension})
    summary = browse(site.url, explore="off", check=True)
    assert site.paths == ["/", "/article.json"]
    assert [(page.text_likeness, page.patched) for page in summary.check.pages if not page.view] == [(1, [])]


def test_cookies_beyond_what_libcurl_would_send_go_out_and_follow_the_site_s_changes(serve, crawl, tmp_path):
    cookies = {f"part{number}": letter * 4000 for number, letter in enumerate("abcd")}
    lines = [f"127.0.0.1\tFALSE\t/\tFALSE\t0\t{name}\t{value}" for name, value in cookies.items()]
    (tmp_path / "cookies.txt").write_text("\n".join([*lines, "127.0.0.1\tFALSE\t/else\tFALSE\t0\tother\t1"]))
    site = serve(
        {
            "/": Reply(links("a"), headers={"Set-Cookie": "part0=new"}),
            "/a": Reply(links("b"), headers={"Set-Cookie": "part1=; Max-Age=0"}),
            "/b": "End",
        }
    )
    crawl(site.url, cookies=tmp_path / "cookies.txt")
    sent = [
        dict(each.split("=") for each in site.hits_of(path)[0].headers["Cookie"].split("; "))
        for path in ("/", "/b")
    ]
    assert sent == [cookies, {"part0": "new", "part2": cookies["part2"], "part3": cookies["part3"]}]


def test_the_authorities_that_the_environment_names_are_trusted(
    serve, tls, ca_file, crawl, archive, monkeypatch
):
    monkeypatch.setenv(ssl.get_default_verify_paths().openssl_cafile_env, str(ca_file))
    site = serve({"/": "Inspected"}, tls=tls)
    crawl(site.url)
    assert held(archive, site) == {"/"}
