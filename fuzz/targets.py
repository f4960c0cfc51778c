"""What `run.py` fuzzes: each parser, called as webkeep calls it, with a few samples that it accepts."""

import gzip
import io
import tempfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qs

import brotli

from webkeep import encryption, urls
from webkeep.archive.ingest import reading
from webkeep.crawl.inputs.flowfile import read_flow
from webkeep.crawl.inputs.seedfile import read_seed_file
from webkeep.export import resources
from webkeep.export.markup import Markup
from webkeep.extract import coding, features, forms, layout, listing, playlists, text
from webkeep.extract.document import Document
from webkeep.extract.fingerprint import content_fingerprint
from webkeep.extract.response import find_references
from webkeep.fetch import ftp, salvage
from webkeep.model import clock, units
from webkeep.model.address import Address
from webkeep.model.errors import UsageError
from webkeep.model.exchange import FTP_LISTING, Exchange
from webkeep.model.headers import Headers, sendable
from webkeep.model.links import Kind
from webkeep.model.logins import read_cookie_file
from webkeep.model.seed import Seed
from webkeep.policy import harm, masking, patterns, posts, robots, volatile
from webkeep.policy.filters import Filters
from webkeep.policy.secrets import mask_request, mask_response
from webkeep.policy.session_ids import SessionId
from webkeep.replay.cdx import CdxQuery
from webkeep.warc import digests, reader


class Target(NamedTuple):
    parse: Callable[[bytes], object]
    samples: list[bytes]


TARGETS: dict[str, Target] = {}
URL = "http://a.test/d/"
KEY = bytes(32)
SCRATCH = tempfile.TemporaryDirectory()

PAGE = (
    b"<title>T</title><base href=/b/><meta http-equiv=refresh content=\"1; url='x'\"><!-- c -->"
    b'<link rel=alternate media="(max-width: 9px)" href=m><div class="a b1" style="x:url(a)" onclick="f(1)">'
    b'<a href="/a?b&amp;c#d">May 3, 2024 10:15</a><img srcset="a 1x, b 2x" data-lazy-src="a.png?b"></div>'
    b'<iframe srcdoc="<p>x"></iframe><template><b>t</b></template><svg><path d="M1 2"/></svg>'
)
FORMS = (
    b"<form action=s><select name=a><option>1<option value=2></select><input type=checkbox name=b>"
    b"<input type=radio name=c checked></form><form role=search><input name=q></form>"
)
IMPORT_MAP = b'<script type=importmap>{"imports":{"a/":"/b/"},"scopes":{"/":{"c":"./d"}}}</script>'
SCRIPT = (
    b'import a, {b} from "a/c";\n/* c */ import(/* d */ "./e"); // f\nexport * as g from `h`;'
    b'new URL("i.png", import.meta.url); let {j, k} = e.dataset; if (isMobile == "l\\"") location.href = "/m";'
)
CSS = b'@import url("a") print; /* c */ @media (min-width: 9px) { a { b: image-set("c" 1x), url(d\\29 ) } }'
HLS = [
    b'#EXTM3U\n#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="g",NAME="n",URI="a"\n#EXT-X-STREAM-INF:BANDWIDTH=1,AUDIO="g"\nb\n',
    b'#EXTM3U\n#EXT-X-KEY:METHOD=AES-128,URI="k"\n#EXT-X-MAP:URI="i"\n#EXTINF:1,\ns.ts\n',
]
DASH = (
    b'<MPD mediaPresentationDuration="PT4S"><Period><BaseURL>b/</BaseURL><AdaptationSet>'
    b'<SegmentTemplate media="$Number%03d$" duration="2"><SegmentTimeline><S d="1" r="2"/></SegmentTimeline>'
    b'</SegmentTemplate><Representation id="a" height="2"/><Representation/></AdaptationSet></Period></MPD>'
)
XML = [
    b'<rss><item><guid>http://a</guid><link>l</link><enclosure url="e"/><description>&lt;a&gt;</description></item></rss>',
    b'<urlset><url><loc>/a</loc><lastmod>2024-05</lastmod><link media="handheld" href="m"/></url></urlset>',
    b'<?xml-stylesheet href="s"?><svg xmlns="http://www.w3.org/2000/svg"><g><use href="u"/></g></svg>',
]
HEAD = (
    b'HTTP/1.1 302 Found\r\nLocation: /a\r\n b\r\nLink: <s>; rel="preload"; as=style\r\nRefresh: 0; url=r\r\n'
    b"Set-Cookie: a=b; c\r\nContent-Type: text/html; charset=utf-8\r\nTransfer-Encoding: chunked\r\n\r\n"
)
RESPONSE = HEAD + b"8\r\n<title>t\r\n0\r\n\r\n"
WARC = b"".join(
    b"WARC/1.1\r\nWARC-Type: %s\r\nWARC-Target-URI: http://a.test/?b=1\r\nWARC-Date: 2024-05-17T09:30:00Z\r\n"
    b"WARC-Payload-Digest: md5:%s\r\nContent-Length: %d\r\n\r\n%s\r\n\r\n"
    % (kind, b"0" * 32, len(block), block)
    for kind, block in [
        (b"response", RESPONSE),
        (b"request", b"POST / HTTP/1.1\r\n\r\na=b"),
        (b"resource", b"x"),
    ]
)
ARC = b"http://a.test/ 10.0.0.1 20240517093000 text/html 3\nabc\n"
BODIES = [
    b"a[b]=1&password=x&cb=f1234&t=1700000000123&card=4111 1111 1111 1111",
    b'{"pwd": "a\\"b", "query": "query { a(b: \\"c\\") \\"\\"\\"d\\"\\"\\" }", "e": [1.5]}',
    b'--b\r\nContent-Disposition: form-data; name="otp"\r\nA: b\r\n\r\n1\r\n--b--',
]
URLS = [
    b"http://u:p@www.a.test:81/cart/delete-1/2024/a1b2c3d4e5;s=x/%7e.php?action=edit&sid=a1b2c3d4&b#/c",
    b"ftps://[::1]:990/a/../b.tar.gz",
]


def target(*samples: bytes) -> Callable[[Callable[[bytes], object]], None]:
    return lambda parse: TARGETS.update({parse.__name__.strip("_"): Target(parse, list(samples))})


def as_text(data: bytes) -> str:
    return data.decode(errors="replace")


def as_file(data: bytes) -> Path:
    (path := Path(SCRATCH.name, "input")).write_bytes(data)
    return path


def extract(data: bytes, media_type: str, kind: Kind = Kind.PAGE) -> None:
    head = f"HTTP/1.1 200 OK\r\nContent-Type: {media_type}\r\n\r\n".encode()
    found = find_references(Exchange(URL, 0, b"", head, 200, data), Headers(head), kind)
    for url in (url for links in found.links.values() for url in links[:5]):
        urls.surt(url).encode()


class AnyLinks:
    """Stands for a mirror that has every file."""

    prefix = ""

    def __init__(self) -> None:
        self.resolver = urls.Resolver(URL)

    def has(self, reference: str) -> bool:
        return True

    def to(self, kind: Kind, reference: str) -> str:
        return "file"


@target(PAGE, FORMS, IMPORT_MAP)
def _html(data: bytes) -> None:
    extract(data, "text/html")


@target(CSS)
def _css(data: bytes) -> None:
    extract(data, "text/css")
    list(layout.width_queries(as_text(data)))


@target(SCRIPT)
def _script(data: bytes) -> None:
    extract(data, "text/javascript")
    layout.sniffing_redirect(as_text(data))
    features.vocabulary_of([data])


@target(*XML)
def _xml(data: bytes) -> None:
    extract(data, "text/xml")


@target(*HLS)
def _hls(data: bytes) -> None:
    extract(data, "audio/mpegurl")
    playlists.narrowed(Document(URL, data), "audio/mpegurl")


@target(DASH)
def _dash(data: bytes) -> None:
    extract(data, "application/dash+xml")
    playlists.narrowed(Document(URL, data), "application/dash+xml")


@target(b'{"start_url": "/", "icons": [{"src": "a"}]}')
def _manifest(data: bytes) -> None:
    extract(data, "application/manifest+json")


@target(
    b"%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj 2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj "
    b"3 0 obj<</Type/Page/Annots[<</Subtype/Link/A<</S/URI/URI(a)>>>>]>>endobj trailer<</Root 1 0 R>>"
)
def _pdf(data: bytes) -> None:
    extract(data, "application/pdf")
    text.lines_of(Document(URL, data), "application/pdf")


@target(b"lrwxr-xr-x 1 a b 12 May 17 09:30 c -> d\r\n05-17-24  09:30AM  1,200 e\r\n")
def _listing(data: bytes) -> None:
    extract(data, FTP_LISTING)
    listing.entries_of(Document(URL, data))


@target(PAGE, b'<script>a = "b c d e"</script><p>1 to 20 of 1.5, 17th of may 2024-05-17 1700000000 &#65;')
def _substance(data: bytes) -> None:
    content_fingerprint(URL + "?page=1", as_text(data), True, 0)


@target(PAGE + FORMS + b"<meta name=viewport><script>" + SCRIPT + b"</script>")
def _views(data: bytes) -> None:
    document = Document(URL, data)
    shown = layout.layout_of(document)
    shown.structure.total(), shown.words.total()
    features.features_of(document, features.vocabulary_of([SCRIPT]))
    text.lines_of(document, "text/html")
    forms.search_forms(document)


@target(PAGE, b"<style>" + CSS + b"</style><script>" + SCRIPT + b"</script>")
def _markup(data: bytes) -> None:
    links: Any = AnyLinks()
    with suppress(RecursionError):  # The mirror reports that, and keeps the file as it is.
        Markup(links).rewrite(as_text(data))
    resources.rewrite_hls(as_text(data), links)


@target(*(pack(PAGE) for pack in (gzip.compress, zlib.compress, brotli.compress, coding.zstd.compress)))
def _coding(data: bytes) -> None:
    for name in (b"gzip", b"deflate", b"br", b"zstd", b"gzip, br"):
        list(coding.decode_leniently([data[:9], data[9:]], Headers(b"\nContent-Encoding: " + name)))


@target(RESPONSE)
def _response(data: bytes) -> None:
    head, body = salvage.split_response(data) or (data, b"")
    headers = Headers(head)
    for status in (200, 302):
        find_references(Exchange(URL, 0, b"", head, status, body), headers, is_measured=True)
    sendable(headers.get("location"))
    mask_response(head)
    mask_request(head)


@target(WARC, ARC + ARC, gzip.compress(WARC) + gzip.compress(ARC))
def _warc(data: bytes) -> None:
    for content in (data, gzip.compress(data, 1)):
        list(reader.scan(io.BytesIO(content), reading.read))
    reader.mend_last_record(io.BytesIO(data), reader.Damage(0, "", cut_short=True))


@target(b"sha1:" + b"A" * 32, b"SHA-256:" + b"a" * 43 + b"=", b"md5:" + b"0" * 32)
def _digests(data: bytes) -> None:
    digests.for_index(digests.Check(data.decode(errors="surrogateescape")).expected or "")


@target(*URLS)
def _urls(data: bytes) -> None:
    written = data.decode(errors="surrogateescape")
    for url in filter(None, [urls.normalize(written), urls.Resolver(URL, "shift_jis").resolve(written)]):
        urls.surt(url), urls.domain_of(url), urls.Resolver(url).resolve("a")
        url = url[:8192]  # A crawl judges none that is longer.
        patterns.covers("*a*b", url, patterns.Patterns().of(url))
        patterns.made_up(url), patterns.is_side_view(url)
        volatile.stable_url(volatile.same_spelling(url), [0])
        harm.Guard().of_link(url)
        harm.Guard(is_signed_in=True).of_link(url)
        SessionId("sid", "1").put_into(url)
        ftp._ways(url), ftp._type_of(url, b"")


@target(*BODIES)
def _masking(data: bytes) -> None:
    secrets = masking.Secrets(b"key")
    secrets.add_cookie("token", as_text(data))
    secrets.add_fields(data, is_signing_in=True)
    secrets.add_addresses_in(data)
    secrets.out_of_head(secrets.out_of_request(data))


@target(*BODIES)
def _request_body(data: bytes) -> None:
    for content_type in ("application/x-www-form-urlencoded", "multipart; boundary=b", "graphql"):
        volatile.stable_body(data, content_type, [0])
        posts.purpose_of(
            URL, Headers(f"POST / HTTP/1.1\r\nContent-Type: {content_type}\r\n\r\n".encode()), data
        )


@target(
    b"User-agent: *\nDisallow: /a*b$\nCrawl-delay: 1.5\nRequest-rate: 1/5s\nVisit-time: 0100-0230\nSitemap: /s"
)
def _robots(data: bytes) -> None:
    rules = robots.Rules(URL, data, "webkeep")
    rules.allow(URL), rules.closed_for(0), round(rules.delay)


@target(b"-*.gif +a.*[name]/*[a-z,\\]]*[param]")
def _filters(data: bytes) -> None:
    Filters([as_text(data)]).verdict(URL)


@target(b"2024-05-17T09:30:00.25Z", b"Fri, 17 May 2024 09:30:00 +0100", b"9999-12-31 23:59:59")
def _clock(data: bytes) -> None:
    clock.from_http_date(as_text(data)), clock.latest_moment_of(as_text(data))
    for moment in clock.period(as_text(data)) if data[:1].isdigit() else ():
        clock.iso(moment)


@target(b"1.5 MiB/s", b"1h 30.5m", b"12")
def _units(data: bytes) -> None:
    for parse in (units.parse_size, units.parse_duration, units.parse_count):
        with suppress(UsageError):
            parse(as_text(data))


@target(*URLS, b"u:p@a.test:443/b")
def _seed(data: bytes) -> None:
    Seed.parse(data.decode(errors="surrogateescape"))


@target(b"postgresql+psycopg://u:p%40@h:1/d?password=x&a=b", b"a/b")
def _address(data: bytes) -> None:
    repr(Address.of(as_text(data)))


@target(b"url=a.test/*&from=2024&limit=-5&fl=url,mime&filter=!~status:2.{2}&collapse=urlkey:10&page=1")
def _cdx(data: bytes) -> None:
    CdxQuery(parse_qs(as_text(data)), is_wayback=False)


@target(
    b'Top sites\nRank;"Seed URL"\n1;a.test/b\n',
    b"# c\na.test/b?c,d # e\nhttp://b.test/\n",
    b"1,a.test\n2,b.test",
)
def _seed_file(data: bytes) -> None:
    read_seed_file(as_file(data))


@target(b"# Netscape\n#HttpOnly_.a.test\tTRUE\t/\tFALSE\t1700000000.5\ta\tb c\n")
def _cookie_file(data: bytes) -> None:
    read_cookie_file(as_file(data))


@target(
    b'{"steps":[{"type":"click","selectors":[["aria/a"]],"frame":[0]},{"type":"setViewport","width":1,"height":2}]}',
    b'{"url":"http://a","tests":[{"commands":[{"command":"open","target":"/"},{"command":"pause","target":"5"}]}]}',
)
def _flow_file(data: bytes) -> None:
    read_flow(as_file(data))


def _sealed_sample() -> bytes:
    with encryption.open_file(path := as_file(b""), "wb", KEY) as file:
        for part in (b"one", b"two"):
            file.write(part)
            file.flush()
    return path.read_bytes()


@target(_sealed_sample())
def _sealed(data: bytes) -> None:
    path = as_file(data)
    with encryption.open_file(path, "rb", KEY, is_lenient=True) as file:
        file.read()
    with suppress(encryption.AlteredError), encryption.open_file(path, "rb", KEY) as file:
        file.read()
