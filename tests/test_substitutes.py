"""Block pages and sign-in pages that stand in for content are listed, and honest pages are not."""

from urllib.parse import quote

import pytest

from webkeep import Archive
from webkeep.model.reasons import Substitute
from webkeep.model.verification import PageCheck, Verification
from webkeep.verify.coverage import Coverage
from webkeep.verify.job import verify
from webkeep.verify.withheld import note_withheld

from support.archives import held, webkeep
from support.site import Reply, links, prose, redirect, scripted

MENU = links("/", "/login")
BOX = "<form method=post><input name=u><input type=password name=p></form>"
FORM = f"<title>Sign in</title>{MENU}{BOX}"
CHALLENGE = "<title>Just a moment...</title><p>Checking your browser before you go on."
MEMBER = {"headers": ["Cookie: member=1"]}
BLOCKED, CLOSED, SAME = Substitute


def to_login(hit):
    return redirect("/login?next=" + quote(hit.path))


def site_with(serve, answer, count):
    paths = [f"/page{n}" for n in range(count)]
    pages = {"/": prose(0) + links(*paths) + MENU, "/login": FORM, "/gate": CHALLENGE}
    return serve(pages | dict.fromkeys(paths, answer))


def verdict_of(archive):
    """As if every page had opened well."""
    found = Verification(0, total_pages=1, pages=[PageCheck("/")])
    with Archive(archive) as opened:
        note_withheld(found, opened, Coverage(opened))
    return found.verdict()


WITHHELD = {
    "a dead session": (to_login, 4, MEMBER, ("failed", CLOSED), "The copy is broken"),
    "a form in place": (FORM, 4, MEMBER, ("failed", CLOSED), "The copy is broken"),
    "a member's one form": (FORM, 1, MEMBER, ("failed", CLOSED), "No fault was found, but"),
    "a visitor's one page": (to_login, 1, {}, ("partial", CLOSED), "The copy works"),
    "most of a visitor's": (FORM, 4, {}, ("partial", CLOSED), "No fault was found, but"),
    "another site's form": (redirect("http://sso.test/a"), 1, {}, ("partial", CLOSED), "The copy works"),
    "one challenge": (CHALLENGE, 1, {}, ("failed", BLOCKED), "The copy is broken"),
    "a gate": (redirect("/gate"), 3, {}, ("failed", BLOCKED), "The copy is broken"),
    "unknown words": (
        lambda hit: f"<title>Halt</title>Anfrage {hash(hit.path)} nach {hit.path} abgelehnt",
        3,
        {},
        ("partial", SAME),
        "No fault was found, but",
    ),
}


@pytest.mark.parametrize(("answer", "count", "options", "ending", "verdict"), WITHHELD.values(), ids=WITHHELD)
def test_what_stands_in_for_a_page_is_listed(
    serve, crawl, archive, problems, answer, count, options, ending, verdict
):
    site = site_with(serve, answer, count)
    crawl(site.url, **options)
    listed = {url: each for url, each in problems().items() if url.startswith(site.url + "page")}
    assert listed == {f"{site.url}page{n}": ending for n in range(count)}
    assert site.url + "login" not in problems()
    assert verdict_of(archive).startswith(verdict)


def test_honest_pages_that_look_like_them_are_not(serve, crawl, archive, problems):
    pages = {
        "/story": "<title>Just a moment</title><h1>Just a moment</h1>" + prose(1, 20),
        "/guide": f"<title>Too many requests</title>{MENU}<p>You have met the rate limit.",
        "/photo": "<title>Just a moment</title><img src=/login>",
        "/framing": "<iframe src=/widget></iframe>",
        "/tips": redirect("/blog/login-tips"),
        "/blog/login-tips": "<title>Login tips</title>" + prose(2),
        "/old": redirect("/manual/login"),
        "/manual/login": "<title>Login</title>" + prose(4),
        "/talk": redirect("/sessions/1"),
        "/sessions/1": prose(3) + BOX,
        **{f"/topic{n}": f"<title>Forum</title>{BOX}{prose(n)}" for n in range(3)},
        **{f"/moved{n}": redirect("/") for n in range(3)},
        **{f"/alias{n}": f"<title>Shop</title>{MENU}Closed today" for n in range(3)},
        **{f"/app{n}": "<title>App</title>Loading<script>start()</script>" for n in range(3)},
        **{f"/slide{n}": f"<title>Slides</title>Slide {n}" for n in range(3)},
        **{f"/login?next=/topic{n}": FORM for n in range(3)},
    }
    site = serve({"/": links(*pages), "/login": FORM, "/widget": CHALLENGE, **pages})
    for options in ({}, MEMBER):
        crawl(site.url, **options)
        assert problems() == {}
        assert verdict_of(archive).startswith("The copy works")


def test_a_block_page_is_asked_for_again_on_resuming(serve, crawl, archive, problems):
    site = site_with(serve, CHALLENGE, 1)
    site.routes["/login"] = links("/last")
    assert not crawl(site.url, max_pages=3).is_complete
    assert "--delay" in webkeep("why", site.url + "page0", "-a", archive).stdout
    site.routes |= {"/page0": links("/behind"), "/behind": Reply("found"), "/last": "last"}
    crawl(site.url)
    assert (problems(), "/behind" in held(archive, site)) == ({}, True)


def test_a_form_that_only_a_script_shows_breaks_the_copy_too(serve, browse, archive):
    site = site_with(serve, scripted(f"document.body.innerHTML = '<p>Members only</p>{BOX}'"), 3)
    browse(site.url, **MEMBER)
    assert verdict_of(archive).startswith("The copy is broken, with a sign-in page in place of 3 pages")
    assert verify(archive, [site.url + "page0"]).withheld == {site.url + "page0": CLOSED}
