"""PDFs, feeds, streamed video and pictures."""

import io
import mimetypes

import av
import pytest
from PIL import Image
from playwright.sync_api import expect

from webkeep.archive.views.media import dimensions_of
from webkeep.extract.response import find_references
from webkeep.model.exchange import Exchange
from webkeep.model.headers import Headers

from support.archives import held, webkeep
from support.client import ask
from support.libraries import source_of
from support.reading import content
from support.site import Reply, links, picture, script

A = "http://a.test/v/"


def found_in(name, body, media_type):
    headers = Headers(f"\nContent-Type: {media_type}".encode())
    return find_references(Exchange(A + name, 0, b"", b"", 200, body.encode()), headers)


def references(found, kind):
    return [url.removeprefix(A) for url in dict.fromkeys(found.links.get(kind, ()))]


def pdf(words, link):
    drawn = f"BT /F 9 Tf 5 50 Td ({words}) Tj ET"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 500 99]/Contents 4 0 R/Resources<</Font<</F<</Subtype/Type1/BaseFont/Helvetica>>>>>>"
        f"/Annots[<</Subtype/Link/Rect[0 0 9 9]/A<</S/URI/URI({link})>>>>]>>",
        f"<</Length {len(drawn)}>>stream\n{drawn}\nendstream",
        "<</Title(Tides)>>",
    ]
    body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R/Info 5 0 R>>\n%%EOF"


def test_a_pdf_gives_links_title_and_text(serve, crawl, archive, problems):
    routes = {
        "/": links("a.pdf", "broken.pdf"),
        "/broken.pdf": Reply("%PDF-1.4 no", "application/pdf"),
        "/cited": "c",
        "/printed": "p",
    }
    site = serve(routes)
    routes["/a.pdf"] = Reply(pdf(f"Saltmarsh, see {site.url}printed", "cited"), "application/pdf")
    crawl(site.url)
    assert {"/cited", "/printed"} <= held(archive, site)
    assert problems() == {site.url + "broken.pdf": ("partial", "not searched for links")}
    webkeep("reindex", "-a", archive)
    assert f"Tides\n  {site.url}a.pdf" in webkeep("search", "saltmarsh", "-a", archive).stdout


def test_feeds():
    rss = """<rss xmlns:m="http://search.yahoo.com/mrss/"><channel><title>News</title><image><url>logo.png</url></image>
        <item><link>one</link><guid>http://a.test/v/?p=1</guid><enclosure url="one.mp3"/><m:thumbnail url="t.jpg"/>
        <description><![CDATA[<img src="in.png"><a href="two">x</a>]]></description></item></channel></rss>"""
    found = found_in("f", rss, "application/rss+xml")
    assert (found.title, references(found, "page")) == ("News", ["one", "two"])
    assert references(found, "asset") == ["logo.png", "one.mp3", "t.jpg", "in.png"]
    atom = """<feed xmlns="http://www.w3.org/2005/Atom"><link rel="next" href="f?p=2"/><entry xml:base="e/">
        <link href="one"/><link rel="enclosure" href="one.ogg"/></entry></feed>"""
    found = found_in("f", atom, "text/xml")
    assert (references(found, "page"), references(found, "asset")) == (["f?p=2", "e/one"], ["e/one.ogg"])


def test_hls_takes_the_best_with_its_sound_subtitles_and_keys():
    master = """#EXTM3U
#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="lo",NAME="a",URI="lo-en.m3u8"
#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="hi",NAME="a",URI="en.m3u8"
#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="hi",NAME="b",URI="de.m3u8"
#EXT-X-MEDIA:TYPE=SUBTITLES,GROUP-ID="s",NAME="a",URI="subs.m3u8"
#EXT-X-STREAM-INF:BANDWIDTH=1,AUDIO="lo",SUBTITLES="s"
lo.m3u8
#EXT-X-STREAM-INF:BANDWIDTH=9,CODECS="a,b",AUDIO="hi",SUBTITLES="s"
hi.m3u8"""
    found = found_in("m.m3u8", master, "application/octet-stream")
    assert references(found, "asset") == ["hi.m3u8", "en.m3u8", "de.m3u8", "subs.m3u8"]
    assert found.lesser == [[A + "lo.m3u8", A + "lo-en.m3u8"]]
    live = '#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXT-X-KEY:METHOD=AES-128,URI="k"\n#EXT-X-MAP:URI="0"\n#EXTINF:2,\n1.ts'
    found = found_in("hi", live, "application/x-mpegURL")
    assert references(found, "asset") == ["k", "0", "1.ts"]
    assert "live" in found.cut_short


def test_dash_in_all_its_forms():
    manifest = """<MPD xmlns="urn:mpeg:dash:schema:mpd:2011" mediaPresentationDuration="PT1M"><BaseURL>d/</BaseURL>
      <Period duration="PT50S"><AdaptationSet><SegmentTemplate media="$RepresentationID$-$Time$" timescale="10">
        <SegmentTimeline><S t="0" d="100" r="1"/><S d="150" r="-1"/></SegmentTimeline></SegmentTemplate>
        <Representation id="lo" bandwidth="1"/><Representation id="hi" bandwidth="2"/></AdaptationSet>
      <AdaptationSet><Representation><BaseURL>en.vtt</BaseURL></Representation></AdaptationSet></Period>
      <Period><AdaptationSet><Representation bandwidth="7"><SegmentTemplate media="$Bandwidth$$$$Number%02d$" duration="6" startNumber="0"/></Representation></AdaptationSet>
      <AdaptationSet><Representation><SegmentList><Initialization sourceURL="i"/><SegmentURL media="s"/></SegmentList></Representation></AdaptationSet>
      </Period></MPD>"""
    expected = "hi-0 hi-100 hi-200 hi-350 en.vtt 7$00 7$01 i s"
    assert references(found_in("m.mpd", manifest, "text/xml"), "asset") == [
        f"d/{each}" for each in expected.split()
    ]
    assert "segments" in found_in("m.mpd", manifest.replace('r="1"', 'r="9999999999"'), "text/xml").problem


def test_a_dash_period_begins_where_the_one_before_ends():
    sets = '<AdaptationSet><Representation><SegmentTemplate media="$Number$" duration="10"/></Representation></AdaptationSet>'
    periods = f'<Period start="PT0S"/><Period start="PT30S" duration="PT10S"/><Period>{sets}</Period>'
    manifest = f'<MPD mediaPresentationDuration="PT1M">{periods}</MPD>'
    assert references(found_in("m.mpd", manifest, "text/xml"), "asset") == ["1", "2"]


def film(folder, name, options):
    """Two seconds in two sizes, the larger of them beyond what wabac prefers."""
    with av.open(str(folder / name), "w", options=options) as file:
        sizes = [(160, 90), (1920, 1080)]
        streams = [
            file.add_stream(
                "libx264", 4, {"preset": "ultrafast", "g": "4"}, width=w, height=h, bit_rate=w * 100
            )
            for w, h in sizes
        ]
        for number in range(9):
            for stream, size in zip(streams, sizes, strict=True):
                frame = av.VideoFrame.from_image(Image.new("RGB", size, (number * 25, 0, 0)))
                frame.pts = number
                file.mux(stream.encode(frame if number < 8 else None))


PLAYERS = {
    "hls.js": (
        "v%v.m3u8",
        {
            "var_stream_map": "v:0 v:1",
            "master_pl_name": "m.m3u8",
            "hls_time": "1",
            "hls_playlist_type": "vod",
        },
        "const p = new Hls({startLevel: 0}); p.loadSource('m' + '.m3u8'); p.attachMedia(v)",
    ),
    "dashjs": (
        "m.mpd",
        {"seg_duration": "1", "adaptation_sets": "id=0,streams=v"},
        "dashjs.MediaPlayer().create().initialize(v, 'm' + '.mpd', false)",
    ),
}


@pytest.mark.parametrize("player", PLAYERS)
def test_a_streamed_video_plays_in_replay(serve, browse, problems, library, tab, tmp_path, player):
    name, options, start = PLAYERS[player]
    (tmp_path / "film").mkdir()
    film(tmp_path / "film", name, options)
    files = {
        f"/{each.name}": Reply(
            each.read_bytes(),
            mimetypes.guess_type(each)[0] if "m3u8" in each.name else "application/octet-stream",
        )
        for each in (tmp_path / "film").iterdir()
    }
    page = f"""<video id=v muted></video><p id=p></p><script src=player.js></script><script>
        v.onended = () => document.querySelector('p').append('played ' + v.videoWidth); {start}</script>"""
    site = serve({"/": page, "/player.js": script(source_of(player)), **files})
    browse(site.url, explore="off")
    site.stop()
    assert list(problems().values()).count(("skipped", "a lesser rendition of a video")) == 1
    tab.goto(f"{library()}/web/{site.url}")
    content(tab).locator("video").evaluate("v => { v.autoplay = true; v.readyState && v.play() }")
    expect(content(tab).locator("p")).to_have_text("played 1920", timeout=60_000)


def test_all_renditions(serve, crawl, archive):
    master = "#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\nlo\n#EXT-X-STREAM-INF:BANDWIDTH=2\nhi"
    site = serve({"/m.m3u8": Reply(master, "audio/mpegurl"), "/lo": "lo", "/hi": "hi"})
    crawl(site.url + "m.m3u8", renditions="all")
    assert {"/lo", "/hi"} <= held(archive, site)


def test_dimensions():
    for file_format in ("PNG", "JPEG", "GIF", "WEBP", "AVIF"):
        Image.new("RGB", (30, 20)).save(file := io.BytesIO(), file_format)
        assert dimensions_of(file.getvalue()) == (30, 20), file_format
    assert dimensions_of(b'<svg stroke-width="2" width="100%" viewBox="0 0 30 20.2">') == (30, 20)
    assert dimensions_of(b"\x89PNG") is None


def test_the_media_view(serve, crawl, library):
    pictures = {f"/{n}.png": picture(n, 9) for n in (10, 500)}
    site = serve({"/": links(*pictures, "a.mp3"), "/a.mp3": Reply("x", "audio/mpeg"), **pictures})
    crawl(site.url)
    base = library()
    shown = ask(base + "/media?width=100").text
    assert "500 \u00d7 9" in shown
    assert "10.png" not in shown
    assert "a.mp3" in ask(base + "/media?kind=audio").text
