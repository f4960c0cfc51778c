"""What servers send as a body."""

from types import SimpleNamespace
from typing import Any

from webkeep import urls
from webkeep.crawl.parsing.harmful_links import harmful_links
from webkeep.extract import features, fingerprint, forms, layout, listing, players, playlists, scripted, text
from webkeep.extract.document import Document
from webkeep.extract.fingerprint import content_fingerprint
from webkeep.extract.response import find_references
from webkeep.model.exchange import FTP_LISTING, Exchange
from webkeep.model.headers import Headers
from webkeep.model.links import Kind
from webkeep.policy import commands, intent, tiles
from webkeep.replay import still
from webkeep.replay.answer import Answer
from webkeep.verify import likeness
from webkeep.web.documents import fit_for_wabac

from targets.base import URL, as_text, target
from targets.samples import CSS, FORMS, HLS, IMPORT_MAP, PAGE, SCRIPT, XML

DASH = (
    b'<MPD mediaPresentationDuration="PT4S"><Period><BaseURL>b/</BaseURL><AdaptationSet>'
    b'<SegmentTemplate media="$Number%03d$" duration="2"><SegmentTimeline><S d="1" r="2"/></SegmentTimeline>'
    b'</SegmentTemplate><Representation id="a" height="2"/><Representation/></AdaptationSet></Period></MPD>'
)


def extract(data: bytes, media_type: str, kind: Kind = Kind.PAGE) -> None:
    head = f"HTTP/1.1 200 OK\r\nContent-Type: {media_type}\r\n\r\n".encode()
    found = find_references(Exchange(URL, 0, b"", head, 200, data), Headers(head), kind)
    for url in (url for links in found.links.values() for url in links[:5]):
        urls.surt(url).encode()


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


@target(b'location.href = \'a.html\'; show(`b.png?c`, "d\\"e" + f)')
def _handler(data: bytes) -> None:
    list(scripted.addresses_in_handler(as_text(data)))
    scripted.is_a_picture_s_path(as_text(data), "data-a")


@target(b'<p>player</p><video data-src="a.mp4"><source src=b></video>')
def _player(data: bytes) -> None:
    players.is_a_player(Document(URL, data))


@target(b'<a href="/a/1/delete?b=c" data-method=delete onclick="confirm(1)" class=d><img alt=e>Delete</a>')
def _harmful_links(data: bytes) -> None:
    for is_signed_in in (False, True):
        harmful_links(Document(URL, data), is_signed_in)


@target(b"Load more 2 results", b"Loading, please wait\n404 not found 17 May 2024 10:15 http://a")
def _words(data: bytes) -> None:
    said = as_text(data)
    intent.intent_of("click", said, False, said, said), commands.of_a_member_s_link(URL + "1/delete", said)
    likeness.trouble_in(said, "other"), likeness.only_waits(said), fingerprint.without_dates(said, 0)
    likeness.new_errors([said], {"errors": ["a"]}, False)


@target(PAGE, b"<embed src='a' /><a target=_parent><!-- b --><script>c</script>")
def _replayed_page(data: bytes) -> None:
    still.without_scripts(as_text(data))
    capture: Any = SimpleNamespace(media_type="text/html", size=len(data))
    fit_for_wabac(capture, Answer(200, Headers(b""), {}, [data]))


@target(b'{"width": 900, "height": 600, "tiles": [{"width": 256, "height": 256}]}')
def _iiif(data: bytes) -> None:
    asked = [f"{URL}{x},0,256,256/256,/0/default.jpg" for x in (0, 256)]
    fill(tiles.layers_in(asked, lambda _: data))


@target(b"b.t.test/v1/3/X/Y@2x.png?z=-1", b"a.test/i/X,Y,512,512/256,/0/default.jpg")
def _tiles(data: bytes) -> None:
    written = (as_text(data).replace("X", x).replace("Y", y) for x in "12" for y in "12")
    asked = filter(None, (urls.normalize("http://" + each[: urls.MAX_URL_LENGTH]) for each in written))
    fill(tiles.layers_in(asked, lambda _: b'{"width": 900, "height": 600, "tiles": [{"width": 256}]}'))


def fill(layers: list[tiles.Layer]) -> None:
    for layer in layers:
        for step in tiles.STEPS:
            area = tiles.area_around(list(layer.tiles.values()), step)
            layer.address_of(tiles.Tile(area.level, *area.starts[0]))
