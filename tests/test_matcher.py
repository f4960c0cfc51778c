"""Replay never shows one page in place of another."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from webkeep import Archive
from webkeep.model import clock
from webkeep.policy import volatile
from webkeep.replay.matcher import Matcher, Wanted

from support.warcs import fill, posted, response

A = "http://a.test"
THEN = 1577836800  # When the records are dated.
FORM = "application/x-www-form-urlencoded"


@pytest.fixture
def shown(archive):
    def find(path, when=None, **request):
        with Archive(archive) as opened:
            capture = Matcher(opened).find(Wanted(A + path, when and clock.period(when), **request))
            return capture and (capture.location or b"".join(opened.content(capture)).decode())

    return find


@pytest.mark.parametrize(
    ("captured", "asked"),
    [
        ("/p?id=2", "/p?id=3"),
        ("/p?id=2", "/p"),
        ("/p", "/p?do=history"),
        ("/Read", "/read"),
        ("/d/", "/d"),
        ("/p?t=a&t=b", "/p?t=b&t=a"),
        ("/a%2Fb", "/a/b"),
        ("/a.js?v=1", "/a.js?v=2"),
        ("/p?t=1500000000", "/p?t=1500000001"),
        (f"/p?before={THEN}000", f"/p?before={THEN}001"),
        (f"/p?post_id={THEN}", f"/p?post_id={THEN + 1}"),
        ("/p?lat=0.1234567890123", "/p?lat=0.9876543210987"),
        ("/p?random=yes", "/p?random=no"),
        ("/p?callback=page1", "/p?callback=page2"),
        ("/p?id=2&_=1500000000000", "/p?id=3&_=1500000000000"),
    ],
)
def test_another_page_is_never_the_answer(archive, shown, captured, asked):
    fill(archive, response(A + captured, "held"))
    assert (shown(captured, "20200101000000"), shown(asked, "20200101000000")) == ("held", None)


@pytest.mark.parametrize(
    ("captured", "asked"),
    [
        ("/p?id=2&_=1500000000000", "/p?id=2&_=1600000000123"),
        (f"/p?x1={THEN}&id=2", f"/p?x1={THEN + 5}&id=2"),
        ("/p?1500000000000", "/p?1600000000000"),
        ("/p?r=0.8212345678901234", "/p?r=0.0123456789012345"),
        ("/p?nocache=k3j2h4", "/p"),
        ("/p?callback=jQuery3310123_456", "/p?callback=jQuery3319876_543"),
        ("/p", "/p?utm_source=mail&fbclid=x"),
        ("/%7ea/%c3%a9", "/~a/%C3%A9"),
    ],
)
def test_what_is_volatile_is_ignored(archive, shown, captured, asked):
    fill(archive, response(A + captured, "held"))
    assert shown(asked, "20200101000000") == "held"


def test_the_nearest_and_the_latest(archive, shown):
    fill(archive, *(response(A + "/", year, f"{year}-06-01") for year in ("2010", "2015", "2020")))
    assert [shown("/", when) for when in (None, "1999", "2015", "2013", "2012", "2030")] == [
        "2020",
        "2010",
        "2015",
        "2015",
        "2010",
        "2020",
    ]


@pytest.mark.parametrize(
    "later",
    [
        {"status": 503},
        {"status": 404},
        {"status": 304},
        {"body": "<title>Just a moment...</title>"},
        {"status": 206, "body": "go", "Content_Range": "bytes 0-1/4"},
        {"status": 302, "Location": "/never-captured"},
    ],
)
def test_a_good_capture_beats_a_later_bad_one(archive, shown, later):
    fill(archive, response(A + "/", "good"), response(A + "/", date="2021-01-01", **later))
    assert shown("/") == shown("/", "2021") == "good"


def test_an_error_is_shown_where_it_is_named_or_all_there_is(archive, shown):
    errors = [response(A + "/", "error", f"2021-01-01T00:{n // 60:02}:{n % 60:02}", 500) for n in range(80)]
    fill(archive, response(A + "/", "good"), *errors, response(A + "/gone", "gone", status=410))
    assert (shown("/"), shown("/", "20210101000005"), shown("/gone")) == ("good", "error", "gone")


def test_redirects_do_not_loop(archive, shown):
    def moved(source, target, date="2021-01-01"):
        return response(source, date=date, status=302, Location=target)

    fill(
        archive,
        *(moved(A + "/d", "/d/"), response(A + "/d/", "folder")),
        *(moved(A + "/s", "https://a.test/s"), response("https://a.test/s", "secure")),
        *(response(A + "/self", "in"), moved(A + "/self", "/self")),
        *(response(A + "/home", "home"), moved(A + "/home", "/gate"), moved(A + "/gate", "/home")),
        *(moved(A + "/x", "/y"), moved(A + "/y", "/x")),
        *(response(A + "/t", "tracked"), moved(A + "/t", "/t?utm_source=x")),
    )
    assert [shown(path) for path in ("/d", "/d/", "/s")] == [A + "/d/", "folder", "https://a.test/s"]
    assert [shown(path, "20210101000000") for path in ("/self", "/home", "/gate", "/t")] == [
        "in",
        "home",
        A + "/home",
        "tracked",
    ]
    assert shown("/x") is None


def test_each_post_gets_its_own_answer(archive, shown):
    fill(
        archive,
        posted(A + "/q", '{"page": 1, "timestamp": 1500000000000}', "one"),
        posted(A + "/q", '{"page": 2}', "two"),
        posted(A + "/q", "a=x+y&_=1500000000000", "form", FORM),
        posted(A + "/q", "--one\r\nz\r\n--one--", "parts", "multipart/form-data; boundary=one"),
    )

    def post(body, content_type="application/json"):
        return shown("/q", method="POST", body=body.encode(), content_type=content_type)

    assert [post('{"timestamp":1600000000000,"page":1}'), post('{"page":2}'), post('{"page":3}')] == [
        "one",
        "two",
        None,
    ]
    assert [post("a=x%20y", FORM), post("a=z", FORM)] == ["form", None]
    assert post("--two\r\nz\r\n--two--", "multipart/form-data; boundary=two") == "parts"
    assert shown("/q") is None


@given(st.from_regex(r"[a-z_]{1,8}", fullmatch=True), st.integers(0, 99_999))
def test_a_small_number_is_never_volatile(name, number):
    url = f"{A}/?{name}={number}"
    assert volatile.stable_url(url, [THEN * clock.SECOND]) == url or volatile._TRACKER.fullmatch(name)
