"""The server, as HTTP clients see it."""

import base64
import gzip
import json
import random

import pytest

from webkeep import WebkeepError

from support.archives import webkeep
from support.client import ask
from support.warcs import fill, posted, response

VIDEO = random.Random(1).randbytes(900_000)
PACKED = gzip.compress(b"plain")


@pytest.fixture
def web(archive, library):
    fill(
        archive,
        *(response("http://a.test/", year, f"{year}-06-01") for year in ("2010", "2015", "2020")),
        response("http://a.test/d/video", VIDEO, media_type="video/mp4"),
        response("http://a.test/d/part", "cdef", status=206, Content_Range="bytes 2-5/10"),
        response("http://a.test/dz", PACKED, Content_Encoding="gzip", Set_Cookie="a=b", Refresh="0;url=/"),
        response("http://a.test/odd%0A%2F//x?a=%2541|", "odd"),
        response("http://a.test/moved", status=301, Location="/?a=|"),
        response("https://sub.a.test/", "secure", status=403),
        posted("http://a.test/q", "1", "one"),
    )
    return library()


def test_original_payloads(web):
    assert [ask(f"{web}/web/{time}id_/http://a.test/").text for time in ("2011", "20150601000000", "")] == [
        "2010",
        "2015",
        "2020",
    ]
    assert ask(f"{web}/web/2020id_/http:/a.test/odd%0A%2F//x?a=%2541|").text == "odd"
    assert ask(f"{web}/web/2020id_/http://a.test/q", body="1").text == "one"
    assert ask(f"{web}/web/2020id_/https://sub.a.test/").status == 403
    assert ask(f"{web}/web/2020id_/http://a.test/?id=3").status == 404
    assert (
        ask(f"{web}/web/2020id_/http://a.test/moved").headers["Location"] == "/web/2020id_/http://a.test/?a=|"
    )
    assert ask(f"{web}/web/2020id_/https://a.test/").headers["Location"] == "/web/2020id_/http://a.test/"


def test_a_raw_capture_is_sandboxed_and_decoded_if_need_be(web):
    plain, packed = (
        ask(f"{web}/web/2020id_/http://a.test/dz", Accept_Encoding=codings)
        for codings in ("br, gzip;q=0", "gzip")
    )
    assert (plain.body, packed.body, packed.headers["Content-Encoding"]) == (b"plain", PACKED, "gzip")
    assert plain.headers["Content-Security-Policy"].startswith("sandbox")
    assert [plain.headers[name] for name in ("Set-Cookie", "Refresh", "X-Archive-Orig-Set-Cookie")] == [
        None,
        None,
        "a=b",
    ]


@pytest.mark.parametrize(
    ("path", "wanted", "status", "content_range", "body"),
    [
        ("video", "bytes=0-9", 206, "bytes 0-9/900000", slice(10)),
        ("video", "bytes=600000-", 206, "bytes 600000-899999/900000", slice(600_000, None)),
        ("video", "bytes=-5", 206, "bytes 899995-899999/900000", slice(-5, None)),
        ("video", "bytes=900000-", 416, "bytes */900000", slice(0)),
        ("video", "bytes=0-1,5-6", 200, None, slice(None)),
        ("part", "bytes=3-", 206, "bytes 3-5/10", b"def"),
    ],
)
def test_ranges(web, path, wanted, status, content_range, body):
    answer = ask(f"{web}/web/2020id_/http://a.test/d/{path}", Range=wanted)
    assert (answer.status, answer.headers["Content-Range"]) == (status, content_range)
    assert answer.body == (VIDEO[body] if isinstance(body, slice) else body)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("url=a.test&fl=timestamp&from=2011&to=2020", "20150601000000 20200601000000"),
        ("url=a.test&fl=timestamp&closest=2016&sort=closest&limit=1", "20150601000000"),
        ("url=a.test&fl=timestamp&sort=reverse&limit=1", "20200601000000"),
        ("url=a.test/d/*&fl=urlkey", "test,a)/d/part test,a)/d/video"),
        ("url=a.test/d&matchType=prefix&fl=url&filter=!mime:video&filter==status:200", "http://a.test/dz"),
        ("url=*.a.test&fl=url&filter=~status:4..", "https://sub.a.test/"),
        ("url=a.test&matchType=host&filter=status:403", ""),
        ("url=a.test&filter=~(.*)*(.*)*x$", ""),
    ],
)
def test_cdx_as_pywb_has_it(web, query, expected):
    assert ask(f"{web}/cdx?{query}").text.split() == expected.split()


def test_cdx_has_no_page_beyond_what_a_database_can_count(web):
    answer = ask(f"{web}/cdx?url=a.test&page=999999999&pageSize=999999999")
    assert (answer.status, answer.text) == (200, "")


def test_cdx_formats(web):
    key, time, fields = ask(f"{web}/cdx?url=a.test&limit=1").text.split(" ", 2)
    assert (key, time, json.loads(fields)["mime"]) == ("test,a)/", "20100601000000", "text/html")
    assert json.loads(ask(f"{web}/cdx?url=a.test/q&output=json").text)["method"] == "POST"
    assert json.loads(ask(f"{web}/cdx?url=a.test&showNumPages=true").text)["pages"] == 1
    wayback = f"{web}/cdx/search/cdx?url=a.test&fl=timestamp&filter=statuscode:2.."
    assert json.loads(ask(f"{wayback}&output=json&limit=-1").text) == [["timestamp"], ["20200601000000"]]
    assert ask(f"{wayback}&collapse=timestamp:3").text.split() == ["20100601000000", "20200601000000"]
    assert ask(f"{wayback}&limit=2&showResumeKey=true").text.endswith("20150601000000\n\n2\n")
    assert ask(f"{wayback}&limit=2&showResumeKey=true&resumeKey=2").text == "20200601000000\n"


def test_memento(web):
    for gate in ("timegate", "web"):
        moved = ask(f"{web}/{gate}/http://a.test/", Accept_Datetime="Thu, 01 Jan 2015 00:00:00 GMT")
        assert (moved.status, moved.headers["Vary"], moved.headers["Memento-Datetime"]) == (
            302,
            "accept-datetime",
            None,
        )
        assert moved.headers["Location"] == f"{web}/web/20150601000000/http://a.test/"
    memento = ask(moved.headers["Location"], "HEAD")
    assert memento.headers["Memento-Datetime"] == "Mon, 01 Jun 2015 00:00:00 GMT"
    assert '<http://a.test/>; rel="original"' in memento.headers["Link"]
    assert ask(f"{web}/timegate/http://a.test/", Accept_Datetime="soon").status == 400
    timemap = ask(f"{web}/timemap/link/http://a.test/")
    assert timemap.headers["Content-Type"] == "application/link-format"
    assert (
        f'<{web}/web/20100601000000/http://a.test/>; rel="first memento"; datetime="Tue, 01 Jun 2010'
        in timemap.text
    )


@pytest.mark.parametrize(
    "path",
    [
        *(
            "cdx",
            "cdx?url=a.test&limit=x",
            "cdx?url=a.test&filter=~url:(",
            "cdx?url=a.test&fl=x",
            "cdx?url=[",
            "web/",
        ),
        *(
            "web/20209999/http://a.test/",
            "web/javascript:alert(1)",
            "pages?sort=x;",
            "?page=-1",
            "pages?first=May",
            "timeline",
        ),
        *("changes?url=a.test", "banner?url=a.test&stamp=x", "search?q=a&site=["),
    ],
)
def test_bad_requests_are_explained(web, path):
    assert ask(f"{web}/{path}").status == 400


def test_other_hosts_and_other_sites_are_refused(web):
    port = web.rpartition(":")[2]
    sandbox = f"replay.webkeep.localhost:{port}"
    assert ask(web + "/", Host=f"evil.test:{port}").status == 421
    for foreign in ({"Origin": f"http://{sandbox}"}, {"Origin": "null"}, {"Sec_Fetch_Site": "same-site"}):
        assert ask(web + "/crawls", body="urls=", **foreign).status == 403
    assert ask(web + "/crawls", body="urls=", Origin=web).status == 400
    assert ask(web + "/cdx?url=a.test", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="script").status == 403
    assert ask(web + "/", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="document").status == 200
    assert ask(web + "/crawls", body="urls=", Host=sandbox).status == 405
    assert ask(web + "/raw/2020id_/http://a.test/", Host=sandbox).status == 403
    assert ask(web + "/crawls", body="x" * 16_000_001).status == 413


def test_a_password_guards_both_hosts(library):
    web = library(password="sésame")

    def basic(password):
        return {"Authorization": "Basic " + base64.b64encode(f"anyone:{password}".encode()).decode()}

    for host, path in (("localhost", "/"), ("replay.webkeep.localhost", "/worker.js?ticket=99999999999.00")):
        statuses = [
            ask(web + path, Host=host, **sent).status for sent in ({}, basic("wrong"), basic("sésame"))
        ]
        assert statuses == [401, 401, 200]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"host": "0.0.0.0"}, "Set a password"),
        ({"public_url": "https://a.test", "replay_origin": "https://b.a.test"}, "Set a password"),
        ({"public_url": "https://a.test", "password": "x"}, "needs --replay-origin"),
        ({"replay_origin": "http://b.a.test", "password": "x"}, "must be https"),
        ({"replay_origin": "http://localhost:9000"}, "a host name of its own"),
    ],
)
def test_unsafe_settings_are_refused(library, options, message):
    with pytest.raises(WebkeepError, match=message):
        library(**options)


def test_a_port_in_use_gets_one_line(library, archive):
    done = webkeep("serve", "-a", archive, "--port", library().rpartition(":")[2])
    assert (done.returncode, "Choose another --port" in done.stderr) == (1, True)


def test_saving_a_missing_page_reaches_no_unknown_local_host(web, serve):
    inner = serve({"/": "secret"})
    answer = ask(web + "/save", body=f"url={inner.url}")
    assert (inner.hits, "local address" in ask(web + answer.headers["Location"]).text) == ([], True)
