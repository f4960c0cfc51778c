import gzip
import json
import zlib

import brotli
import pytest
from hypothesis import given
from hypothesis import strategies as st

from webkeep.extract import coding, response
from webkeep.extract.coding import zstd
from webkeep.extract.elements import srcset_urls
from webkeep.model.exchange import Exchange
from webkeep.model.headers import Headers
from webkeep.model.links import Kind

BASE = "http://a.test/d/"


def headers_of(*lines):
    return Headers("\r\n".join(["HTTP/1.1 200 OK", *lines]).encode(errors="surrogateescape"))


def find(body, media_type="text/html", *lines, kind=Kind.PAGE, status=200, import_map=None):
    headers = headers_of(f"Content-Type: {media_type}", *lines)
    content = body.encode() if isinstance(body, str) else body
    return response.find_references(Exchange(BASE, 0, b"", b"", status, content), headers, kind, import_map)


def listed(found):
    assert found.problem is None
    return {f"{kind} {url.removeprefix(BASE)}" for kind, links in found.links.items() for url in links}


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<a href='a#x'>a</a><a href=#top></a><AREA HREF=' b\n.html '>", ["page a", "page b.html"]),
        ("<a href=a rel='ugc NOFOLLOW'>", ["nofollow a"]),
        ("<a href=a></a><meta name=ROBOTS content='noindex, nofollow'>", ["nofollow a"]),
        ("<a href='?a=1&amp;b=2&copy=3'>", ["page ?a=1&b=2&copy=3"]),
        ("<a href=mailto:a@b></a><img src='data:image/png;base64,AA'><a href=file:///etc>", []),
        ("<img src=a srcset='w_1,h_2/b 2x,c 3x'>", ["asset a", "asset w_1,h_2/b", "asset c"]),
        ("<video poster=a><source src=b><track src=c></video>", ["asset a", "asset b", "asset c"]),
        (
            "<object data=a><param name=movie value=b></object><embed src=c>",
            ["frame a", "asset b", "frame c"],
        ),
        ("<frameset><frame src=a><noframes><a href=b></a></noframes></frameset>", ["frame a", "page b"]),
        (
            "<a onmouseover=\"swap('b', 'img/b.gif')\" onclick=\"show('p' + n + '.png')\">",
            ["asset img/b.gif"],
        ),
        (
            "<div onclick=\"location.href = '?id=2'\"><b onclick=\"pop('map.htm', 'x')\">",
            ["page ?id=2", "page map.htm"],
        ),
        (
            "<a href=\"javascript:window.open('big.html')\"><a onclick=\"confirm('?') && (location = 'x')\">",
            ["page big.html"],
        ),
        (
            "<p zoom=/a.jpg data-full='b.webp?w=9' data-name=c.png data-x='see d.png' value=e.png>",
            ["asset http://a.test/a.jpg", "asset b.webp?w=9"],
        ),
        (
            "<p data-delete-url=/a/b.jpg data-url='/do?name=b.jpg' onclick=\"removePhoto('b.jpg')\"><form method=post action=/c/b.jpg>",
            [],
        ),
        ("<iframe srcdoc='&lt;img src=a&gt;'></iframe>", ["asset a"]),
        ("<noscript><img src=a></noscript>", ["asset a"]),
        (
            "<template><template><img src=a></template><a href=b></a><img src={{x}}></template>",
            ["asset a", "page b"],
        ),
        ("<script type=text/template><img src=a><img src='<%= x %>'></script>", ["asset a"]),
        (
            "<img data-src=a data-lazy-srcset='b.png 2x'><div data-BG=c.jpg>",
            ["asset a", "asset b.png", "asset c.jpg"],
        ),
        ("<div data-bg=dark data-image='{\"a\":1.5}' data-lazy=true data-id=a.png>", []),
        ("<span style='background:url(&quot;a&quot;)'></span><table background=b>", ["asset a", "asset b"]),
        ("<style>@import 'a';</style>", ["style a"]),
        ("<a href=a></a><base href=x/><base href=y/><img src=b>", ["page x/a", "asset x/b"]),
        (
            "<svg><use href='a#i'/><image xlink:href=b /><path fill='url(c#g)'/></svg>",
            ["asset a", "asset b", "asset c"],
        ),
        ("<meta property=og:image content=a.png><meta property=og:image:alt content=b.png>", ["asset a.png"]),
        (
            "<link rel='alternate stylesheet' href=a><link rel=apple-touch-icon href=b>",
            ["style a", "asset b"],
        ),
        ("<link rel=preload as=image imagesrcset='a 1x'><link rel=preconnect href=//b.test>", ["asset a"]),
        (
            "<link rel=manifest href=a><link rel=next href=b><link rel=modulepreload href=c>",
            ["manifest a", "page b", "script c"],
        ),
        (
            "<blockquote cite=a.html></blockquote><input type=image src=b><form action=c>",
            ["page a.html", "asset b"],
        ),
        ("<script src=a></script><script type=module>import './b'</script>", ["script a", "script b"]),
        ("<meta http-equiv=refresh content='1800;url=a'>", ["page a"]),
        ("<noscript><meta http-equiv=refresh content='0;url=a'></noscript>", ["page a"]),
    ],
)
def test_html(markup, expected):
    assert listed(find(markup)) == set(expected)


@pytest.mark.parametrize("content", ["0;url=a", "5; URL = 'a'", "0,a", '0.5 url="a"junk'])
def test_a_prompt_refresh_is_a_redirect(content):
    markup = f'<meta http-equiv=Refresh content="{content.replace(chr(34), "&quot;")}">'
    assert find(markup).redirect == BASE + "a"
    assert find("", "text/html", f"Refresh: {content}").redirect == BASE + "a"


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ("<title>表</title><a href=表>".encode("shift_jis"), "text/html; charset=Shift_JIS"),
        ("<meta charset=sjis><title>表</title><a href=表>".encode("shift_jis"), "text/html"),
        ("<title>表</title><a href=表>".encode("utf-16"), "text/html; charset=latin1"),
        ("<title>表</title><a href=表>".encode(), ""),
    ],
)
def test_encodings_and_untyped_html(body, content_type):
    found = find(body, content_type)
    assert (found.title, listed(found)) == ("表", {"page %E8%A1%A8"})


@pytest.mark.parametrize(
    ("sheet", "expected"),
    [
        ("@import url('a') print; @IMPORT 'b'; p{content:'c'}", ["style a", "style b"]),
        (r"p{background:URL( a\(1\) )} /* url(b) */", ["asset a(1)"]),
        ("@media print{p{background:image-set('a' 1x, url(b) type('image/png'))}}", ["asset a", "asset b"]),
        ("@font-face{src:local('x'),url(a?#iefix) format('woff')}", ["asset a?"]),
        ("@namespace svg url(http://www.w3.org/2000/svg); p{fill:url(#g);mask:url()}", []),
        ("p{" * 5000 + "background:url(a)", ["asset a"]),
    ],
)
def test_css(sheet, expected):
    assert listed(find(sheet, "text/css")) == set(expected)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            "import a,{b as c} from './a';import*as d from\"./b\";export{e}from'./c'",
            ["script a", "script b", "script c"],
        ),
        (
            "import {\n a,\n} from './a'\nexport * as b from './b'\nimport './c'",
            ["script a", "script b", "script c"],
        ),
        ("x=/'/;import(`./a`);import(`./${b}`);import('./c'+d);e.import('./f')", ["script a"]),
        ("// import './a'\n/**\n * @type {import('./b')}\n */\nimport c from 'bare'", []),
        ("new Worker(new URL('a.js', import.meta.url))", ["asset a.js"]),
    ],
)
def test_modules(source, expected):
    assert listed(find(source, "text/plain", kind=Kind.SCRIPT)) == set(expected)


def test_an_import_map_holds_for_the_modules_of_its_page():
    imports = {
        "imports": {"one": "./1.js", "lib/": "./v1/", "./old.js": "./new.js"},
        "scopes": {"/d/": {"lib/": "./v2/"}},
    }
    page = find(f"<script type=importmap>{json.dumps(imports)}</script>")
    assert listed(page) == {"script 1.js", "script new.js"}
    module = find("import 'lib/x.js';import './old.js'", "text/javascript", import_map=page.import_map)
    assert listed(module) == {"script v2/x.js", "script new.js"}


def test_svg_and_xhtml():
    svg = """<?xml-stylesheet href="a"?><svg xmlns="http://www.w3.org/2000/svg" xmlns:x="http://www.w3.org/1999/xlink">
        <image x:href="b"/><a href="c"/><style>p{fill:url(d)}</style></svg>"""
    assert listed(find(svg, "image/svg+xml", kind=Kind.ASSET)) == {"style a", "asset b", "page c", "asset d"}
    xhtml = '<html xmlns="http://www.w3.org/1999/xhtml"><script src="a"/>&nbsp;<a href="b?x&amp;y"/></html>'
    assert listed(find(xhtml, "application/xhtml+xml")) == {"script a", "page b?x&y"}


def test_xml_entities_read_no_file(tmp_path):
    (tmp_path / "secret").write_text("hidden")
    doctype = f'<!DOCTYPE urlset [<!ENTITY e SYSTEM "{(tmp_path / "secret").as_uri()}">]>'
    assert listed(
        find(doctype + "<urlset><url><loc>a&e;</loc></url></urlset>", kind=Kind.SITEMAP, media_type="")
    ) == {"page a"}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            b"\n <?xml version='1.0'?><urlset xmlns='urn:x'><url><loc>\n a?b&amp;c </loc></url></urlset>",
            "page a?b&c",
        ),
        (
            gzip.compress(b"<sitemapindex><sitemap><loc>a</loc></sitemap></sitemapindex>", mtime=0)
            + b"<!-- -->",
            "sitemap a",
        ),
        (f"\ufeff{BASE}a\r\n\r\n".encode(), "page a"),
        (b"<feed><link href='b'/><entry><link href='a'/></entry></feed>", "page a"),
    ],
)
def test_sitemaps(body, expected):
    assert listed(find(body, "application/octet-stream", kind=Kind.SITEMAP)) == {expected}


def test_a_manifest():
    manifest = json.dumps(
        {"start_url": "a", "icons": [{"src": "b"}], "shortcuts": [{"icons": [{"src": "c"}]}]}
    )
    assert listed(find(manifest, "application/json", kind=Kind.MANIFEST)) == {"page a", "asset b", "asset c"}


def test_link_headers_and_locations():
    link = 'Link: <a,b>; title="x, <y>"; rel=preload; as=style, <c>; rel="next"'
    assert listed(find("", "text/plain", link)) == {"style a,b", "page c"}
    assert find("", "", "Location: caf\udce9 é", status=301).redirect == BASE + "caf%E9%20%C3%A9"


@pytest.mark.parametrize(("status", "kind"), [(404, Kind.PAGE), (200, Kind.ASSET), (200, Kind.STYLE)])
def test_an_error_page_leads_nowhere(status, kind):
    assert listed(find("<img src=x/a.png>", status=status, kind=kind)) == set()


def test_a_document_that_is_too_large_is_reported(monkeypatch):
    monkeypatch.setattr(response, "MAX_DOCUMENT", 100_000)
    found = find(gzip.compress(b" " * 10_000_000), "text/html", "Content-Encoding: gzip")
    assert found.problem == "it is over 100.0 kB"


PACKERS = {
    "gzip": gzip.compress,
    "GZIP, br": lambda data: brotli.compress(gzip.compress(data)),
    "x-gzip": lambda data: gzip.compress(data[:5]) + gzip.compress(data[5:]),
    "deflate": zlib.compress,
    " deflate": lambda data: zlib.compress(data, wbits=-15),
    "br": lambda data: brotli.compress(data, quality=1),
    "zstd": lambda data: zstd.compress(data[:5]) + zstd.compress(data[5:]),
    "utf-8": bytes,
}


@given(
    st.sampled_from(list(PACKERS)), st.binary(max_size=50), st.sampled_from([1, 20_000]), st.integers(1, 3000)
)
def test_codings_decode_in_any_pieces_and_in_bounded_ones(name, seed, repeats, step):
    data = seed * repeats
    packed = PACKERS[name](data)
    step = max(step, len(packed) // 200)
    pieces = [packed[start : start + step] for start in range(0, len(packed), step)]
    decoded = list(coding.decode(pieces, headers_of(f"Content-Encoding: {name}")))
    assert b"".join(decoded) == data
    assert max(map(len, decoded), default=0) < 600_000


@given(
    st.lists(
        st.tuples(
            st.from_regex(r"[a-z(][a-z,/)]{0,5}[a-z]", fullmatch=True), st.sampled_from([" 2x", " 9w ", ""])
        )
    )
)
def test_a_srcset_gives_back_its_urls(candidates):
    assert list(srcset_urls(", ".join(url + size for url, size in candidates))) == [
        url for url, _ in candidates
    ]


MARKUP = [
    "<a href=",
    "<img srcset=",
    "<style>",
    "url(",
    "<script type=importmap>",
    "import",
    "{",
    "'",
    ">",
    "\0",
    "\ud800",
    "//[",
    "<svg>",
]


@given(st.lists(st.sampled_from(MARKUP)), st.sampled_from(["text/html", "text/css", "text/javascript"]))
def test_any_text_parses(pieces, media_type):
    assert find("".join(pieces).encode(errors="surrogatepass"), media_type).problem is None


@given(st.lists(st.binary(min_size=1, max_size=400)), st.integers(1, 300))
def test_chunk_framing_comes_off_in_any_pieces(parts, step):
    framed = b"".join(b"%X;a=b\r\n%s\r\n" % (len(part), part) for part in parts) + b"0\r\nX: y\r\n\r\n"
    pieces = [framed[start : start + step] for start in range(0, len(framed), step)]
    assert b"".join(coding.dechunk(pieces)) == b"".join(parts)
    assert b"".join(coding.dechunk([b"<p>", *pieces])) == b"<p>" + framed
