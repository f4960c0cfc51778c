import ada_url
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from webkeep import urls
from webkeep.model.errors import UsageError
from webkeep.model.seed import Seed

BASES = ["http://a.test/", "https://a.test:8443/x/y.html?q=/z/", "http://[::1]/x/"]
PIECES = [
    "a",
    "B.html",
    "/",
    "//",
    ".",
    "..",
    "?",
    "#",
    " ",
    "\\",
    "%2e",
    "é",
    ":",
    "http:",
    "https://",
    "@",
    "\n",
]


@given(st.sampled_from(BASES), st.lists(st.sampled_from(PIECES), max_size=7).map("".join))
@example(BASES[0], "a #b")
@example(BASES[1], "?a=://")
def test_shortcuts_and_the_cache_agree_with_the_whatwg_parser(base, reference):
    try:
        expected = urls.normalize(ada_url.join_url(base, reference))
    except ValueError:
        expected = None
    assert urls.Resolver(base).resolve(reference) == expected


@pytest.mark.parametrize(
    ("url", "normal"),
    [
        ("HTTP://Bücher.test:80/a/../b c#top", "http://xn--bcher-kva.test/b%20c"),
        ("http://user:secret@a.test/me@b", "http://a.test/me@b"),
        ("http://0x7f.1/", "http://127.0.0.1/"),
        ("file:///etc/passwd", None),
        ("javascript:go()", None),
        ("http://[", None),
    ],
)
def test_normalize(url, normal):
    assert urls.normalize(url) == normal


def test_a_query_is_in_the_encoding_of_its_page():
    resolver = urls.Resolver("http://a.test/", "cp1252")
    assert resolver.resolve("é?q=é&r=日") == "http://a.test/%C3%A9?q=%E9&r=%26%2326085%3B"


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("https://www.example.com:8080/A/?z=1&a=2", "com,example:8080)/a?a=2&z=1"),
        ("http://example.com/", "com,example)/"),
        ("http://www2.example.com//a/%2541%20b?", "com,example)/a/a%20b"),
        ("http://10.0.0.1/?phpsessid=" + "a" * 32 + "&b", "1,0,0,10)/?b"),
    ],
)
def test_surt(url, key):
    assert urls.surt(url) == key


def test_a_domain_ends_at_its_public_suffix():
    assert urls.domain_of("http://www.shop.example.co.uk/") == "example.co.uk"
    assert urls.domain_of("http://ana.github.io/") == "ana.github.io"


@pytest.mark.parametrize(
    ("typed", "url", "fallback"),
    [
        (" example.org ", "https://example.org/", "http://example.org/"),
        ("//example.org/a?u=http://b", "https://example.org/a?u=http://b", "http://example.org/a?u=http://b"),
        ("localhost:8000/docs/", "http://localhost:8000/docs/", "https://localhost:8000/docs/"),
        ("example.org:443", "https://example.org/", "http://example.org:443/"),
        ("HTTP://example.org", "http://example.org/", None),
    ],
)
def test_a_seed_may_lack_its_scheme(typed, url, fallback):
    assert Seed.parse(typed) == Seed(url, fallback)


@pytest.mark.parametrize(
    "typed", ["", "http://", "two words", "file:///etc", "/tmp/x", "mailto:a@b.org", "a,b"]
)
def test_a_bad_seed_is_refused(typed):
    with pytest.raises(UsageError, match="not a web address"):
        Seed.parse(typed)


def test_a_password_stays_out_of_a_seeds_url_and_messages():
    seed = Seed.parse("ana:p%40ss@example.org/")
    assert (seed.url, seed.login) == ("https://example.org/", "ana:p@ss")
    assert "p@ss" not in repr(seed)
    with pytest.raises(UsageError) as error:
        Seed.parse("http://ana:hunter2@bad host/")
    assert "hunter2" not in str(error.value)


def test_a_huge_base_is_not_repeated_in_every_link():
    resolver = urls.Resolver("http://a.test/" + "x" * 1_000_000 + "/")
    assert {len(resolver.resolve(link)) // urls.MAX_URL_LENGTH for link in ("a", "?b", "./c d")} == {1}
    assert resolver.resolve("/a") == "http://a.test/a"
    assert urls.Resolver("http://a.test/d/?" + "x" * 1_000_000).resolve("a") == "http://a.test/d/a"
