"""What fuzzing found. The inputs are long, so that work which grows with their square stalls a test."""

import gzip
import io
import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from webkeep import Archive
from webkeep.archive.description import Asked
from webkeep.archive.ingest import reading
from webkeep.archive.metadata.visits import Visits
from webkeep.archive.views.search import _TERM
from webkeep.crawl.inputs.seedfile import read_seed_file
from webkeep.export.feeds import pointed_into_mirror
from webkeep.export.markup import _parsed
from webkeep.export.scripts import with_site_addresses
from webkeep.extract import coding, dash, features, forms, layout
from webkeep.extract.document import Document
from webkeep.extract.html import html_title
from webkeep.extract.playlists import narrowed
from webkeep.extract.registry import extractor_for
from webkeep.extract.response import find_references
from webkeep.extract.text import lines_of
from webkeep.model.controls import Trigger, TriggerKind
from webkeep.model.cookie_file import read_cookie_file
from webkeep.model.errors import UsageError
from webkeep.model.exchange import Exchange
from webkeep.model.headers import Headers, attachment_name
from webkeep.model.links import Findings, Kind
from webkeep.model.reasons import Hazard
from webkeep.model.seed import Seed
from webkeep.model.settings import Settings
from webkeep.policy import harm, masking, robots
from webkeep.policy.block_lists import BlockList
from webkeep.policy.commands import plain_command
from webkeep.policy.filters import Filters
from webkeep.policy.posts import as_a_body
from webkeep.policy.secrets import mask_request
from webkeep.policy.volatile import stable_url
from webkeep.replay.cdx import CdxQuery
from webkeep.replay.cookies import cookies_for_scripts
from webkeep.warc import reader
from webkeep.warc.stream import Stream

from support.warcs import fill, record

URL = "http://a.test/"
LONG = 500_000


def found_in(text, media_type):
    found = Findings()
    extractor_for(URL, media_type, Kind.PAGE)(Document(URL, text.encode()), found)
    return found


def test_a_long_word_in_a_page():
    assert layout.layout_of(Document(URL, b"<p>ab c1d " + b"e" * LONG)).words == {"ab": 1, "e" * LONG: 1}


def test_a_page_whose_tags_are_never_closed():
    structure = layout.layout_of(Document(URL, b"<i>" + b"<b>" * 100_000)).structure
    assert structure == {"body > i": 1, "i > b": 1, "b > b": 99_999}


def test_a_page_too_tangled_to_parse_keeps_its_title_and_words(monkeypatch):
    monkeypatch.setattr("webkeep.extract.document._PATIENCE", 0)
    page = Document(URL, b"<title>Deep</title>top" + b"<ul><li>" * 100_000 + b"bottom")
    assert (html_title(page), lines_of(page, "text/html")) == ("Deep", ["top", "bottom"])


def test_a_menu_of_very_many_options():
    page = Document(URL, b"<title>Menu</title><select>" + b"<option>a" * 100_000 + b"</select>after")
    assert (html_title(page), lines_of(page, "text/html")) == ("Menu", ["after"])


def test_comments_that_never_end():
    assert features.vocabulary_of([b'f("a");' + b"/* " * LONG]).words == {"a"}


def test_a_long_name_of_a_field():
    assert forms.search_field_of(f"<form><input name={'search' * LONG}->") == "search" * LONG + "-"


def test_a_form_with_thousands_of_boxes(monkeypatch):
    monkeypatch.setattr(forms, "MAX_COMBINATIONS", 2)
    assert len(found_in("<form>" + "<input type=checkbox name=a>" * 5000, "text/html").menus) == 8


def test_a_bottomless_import_map_costs_a_page_no_other_reference():
    page = f"<script type=importmap>{'[' * 5000}</script><img src=a>"
    assert found_in(page, "text/html").links[Kind.ASSET] == [URL + "a"]


def test_many_imports_under_a_large_map():
    mapped = json.dumps({"imports": {f"m{n}/": f"/{n}/" for n in range(20_000)}})
    imports = 'import "m7/a";' * 20_000
    found = found_in(f"<script type=importmap>{mapped}</script><script>{imports}</script>", "text/html")
    assert set(found.links[Kind.SCRIPT]) == {URL + "7/a"}


def test_many_imports_among_many_scopes():
    mapped = json.dumps({"scopes": {"/": {"a/": "/b/"}} | {f"/{n}/": {"a/": "/c/"} for n in range(30_000)}})
    imports = 'import "a/m";' * 100_000
    found = found_in(f"<script type=importmap>{mapped}</script><script>{imports}</script>", "text/html")
    assert set(found.links[Kind.SCRIPT]) == {URL + "b/m"}


def test_a_page_of_many_import_maps_has_all_their_modules():
    maps = (json.dumps({"imports": {f"/{n}": f"/m{n}"}}) for n in range(100))
    found = found_in("".join(f"<script type=importmap>{each}</script>" for each in maps), "text/html")
    assert (len(found.links[Kind.SCRIPT]), len(json.loads(found.import_map)[""])) == (100, 50)
    assert found.problem == "it has over 50 import maps"


def test_modules_inherit_only_the_folders_of_a_large_import_map():
    mapped = json.dumps({"imports": {"a/": "/b/"} | {f"/{n}": f"/m{n}" for n in range(5000)}})
    page = Exchange(URL, 0, b"", b"", 200, f"<script type=importmap>{mapped}</script>".encode())
    found = find_references(page, Headers(b"\nContent-Type: text/html"))
    assert (len(found.links[Kind.SCRIPT]), json.loads(found.import_map)) == (5000, {"": {"a/": URL + "b/"}})
    assert found.problem == "its import map has over 100,000 characters"


def test_a_playlist_with_a_key_for_each_segment():
    segments = (f'#EXT-X-KEY:METHOD=AES-128,URI="k{n}"\n#EXTINF:1,\n{n}\n' for n in range(100_000))
    assert len(found_in("#EXTM3U\n" + "".join(segments), "audio/mpegurl").links[Kind.ASSET]) == 200_000


def test_sound_that_many_variants_share_is_listed_once():
    each = '#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="g",URI="a{0}"\n#EXT-X-STREAM-INF:BANDWIDTH=1,AUDIO="g"\n{0}\n'
    playlist = "#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=2\nbest\n" + "".join(map(each.format, range(100)))
    assert list(map(len, found_in(playlist, "audio/mpegurl").lesser)) == [101] + [1] * 99


def test_a_narrowed_playlist_loses_only_the_lines_of_other_variants():
    kept = ["#EXTM3U", "#EXT-X-OWN:1", '#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="hi",URI="a"']
    kept += ['#EXT-X-STREAM-INF:BANDWIDTH=1,CODECS="a,URI=b",RESOLUTION=20x20,AUDIO="hi"', "hi"]
    others = ['#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="lo",URI="b"', '#EXT-X-I-FRAME-STREAM-INF:URI="i"']
    others += ['#EXT-X-STREAM-INF:BANDWIDTH=2,RESOLUTION=10x10,AUDIO="lo"', "lo"]
    playlist = Document(URL, "\r\n".join(kept + others).encode())
    assert narrowed(playlist, "audio/mpegurl").decode().splitlines() == kept


def test_a_manifest_of_many_periods():
    period = "<Period><AdaptationSet><Representation/></AdaptationSet></Period>"
    start = '<MPD mediaPresentationDuration="PT1S"><SegmentTemplate media="$Number$" duration="1"/>'
    assert found_in(start + period * 40_000, "application/dash+xml").links == {Kind.ASSET: [URL + "1"]}


def test_what_a_manifest_s_renditions_inherit_counts_against_its_limits(monkeypatch):
    monkeypatch.setattr(dash, "MAX_SEGMENTS", 50)
    monkeypatch.setattr(dash, "MAX_CHARACTERS", 1000)
    start, sets = "<MPD><Period><SegmentTemplate", "<AdaptationSet><Representation/></AdaptationSet>" * 10
    empty = ' media="a"><SegmentTimeline>' + '<S r="-1"/>' * 10 + "</SegmentTimeline></SegmentTemplate>"
    assert "over 50 segments" in found_in(start + empty + sets, "application/dash+xml").problem
    long = f' initialization="{"a" * 200}"/>'
    assert "over 1,000 characters" in found_in(start + long + sets, "application/dash+xml").problem


def test_a_sitemap_whose_tags_are_never_closed():
    found = found_in("<urlset><url><loc>/a</loc></url>" + "<loc" * 100_000, "text/xml")
    assert found.links == {Kind.PAGE: [URL + "a"]}


def test_a_feeds_item_with_many_ids():
    found = found_in("<rss><item>" + f"<guid>{URL}</guid>" * 50_000, "text/xml")
    assert set(found.links[Kind.PAGE]) == {URL}


def test_a_manifests_renditions_share_its_limit_and_the_best_come_first(monkeypatch):
    monkeypatch.setattr(dash, "MAX_SEGMENTS", 10)
    each = '<AdaptationSet><SegmentTemplate media="$Number$" duration="1"/>' + "<Representation/>" * 9
    manifest = f'<MPD><Period duration="PT4S">{f"{each}</AdaptationSet>" * 2}'
    found = found_in(manifest, "application/dash+xml")
    assert (len(found.links[Kind.ASSET]), list(map(len, found.lesser))) == (8, [2])
    assert found.problem == "it lists over 10 segments"


def test_a_bomb_between_two_codings_that_gives_no_output():
    bomb = gzip.compress(gzip.compress(gzip.compress(b"") * 50_000) * 1000)
    with pytest.raises(coding.CodingError, match="grows"):
        list(coding.decode([bomb], Headers(b"\nContent-Encoding: gzip, gzip, gzip")))


def test_a_body_of_many_gzip_members():
    assert b"".join(coding.unzipped([gzip.compress(b"a") * 200_000])) == b"a" * 200_000


def test_a_header_that_is_folded_on_and_on():
    assert Headers(b"\nA:\n" + b" b\r\n" * LONG + b"C: d").get("a") == " ".join("b" * LONG)


def test_a_secret_header_whose_name_is_not_utf8():
    assert mask_request(b"GET /\r\nKey\xff: a")[0] == b"GET /\r\nKey\xff: [masked]"


def test_a_password_is_masked_in_a_body_of_any_size():
    assert masking.mask_fields(b"a=" + b"b" * masking.MOST_SEARCHED + b"&pwd=c").endswith(b"&pwd=[masked]")


@pytest.mark.parametrize(
    ("content_type", "body"),
    [("application/graphql", b'\\"' * LONG + b" mutation {a}"), ("multipart", b'; name="a"\n' * 90_000)],
    ids=["graphql", "multipart"],
)
def test_a_post_that_never_closes_what_it_opens(content_type, body):
    headers = Headers(f"POST / HTTP/1.1\r\nContent-Type: {content_type}\r\n\r\n".encode())
    assert (
        harm.Guard().of_request("POST", URL, headers, body, Trigger(TriggerKind.ACTION))
        is Hazard.UNPROVEN_POST
    )


def test_a_robots_txt_with_many_agents_and_many_rules():
    agents = "".join(f"User-agent: bot{n}\n" for n in range(5000))
    forbidden = "".join(f"Disallow: /{n}\n" for n in range(5000))
    content = f"{agents}user agent WebKeep* # us\n{forbidden}User-agent: other\nDisallow: /"
    rules = robots.Rules(URL, content.encode(), "webkeep")
    assert (rules.allow(URL + "7"), rules.allow(URL + "a")) == (False, True)


@pytest.mark.parametrize("line", [b"Crawl-delay: 1e300", b"Request-rate: 1/" + b"9" * 400], ids=len)
def test_a_delay_beyond_reason(line):
    assert robots.Rules(URL, b"User-agent: *\n" + line, "webkeep").delay == 365 * 86400


def test_a_line_that_is_nearly_an_arc_records():
    line = b"http://a" + b" 1 200001010000 a" * 500 + b"a" * LONG
    assert list(reader.scan(io.BytesIO(line), reading.read)) == [reader.Damage(0, reader.NO_RECORD)]


def test_a_crawls_name_that_is_not_utf8():
    info = record("warcinfo", "", b"software: webkeep/1\r\nisPartOf: a\xff\r\n")
    assert reading.read(reader.read_record(io.BytesIO(info), 0)).crawl == "a?"


def test_an_entity_with_more_digits_than_python_converts():
    assert _parsed(f'a="&#{"9" * 5000};&#65;"') == {"a": f"&#{'9' * 5000};A"}


def test_quotes_that_a_search_never_closes():
    assert len(_TERM.findall("\u201e " * LONG)) == LONG


def test_a_long_line_among_seeds(tmp_path):
    (tmp_path / "seeds").write_text("a.org" + "/a" * 60_000 + ",\n")
    assert read_seed_file(tmp_path / "seeds") == [(1, "a.org" + "/a" * 60_000)]


def test_a_long_line_among_cookies(tmp_path):
    (tmp_path / "cookies").write_text("a.org FALSE / TRUE 0 " + "a" * LONG)
    assert read_cookie_file(tmp_path / "cookies")[0].name == "a" * LONG


@pytest.mark.parametrize(
    ("parse", "text", "cause"),
    [
        (Seed.parse, "http://u" + ":" * LONG, "no valid host"),
        (lambda rule: Filters([rule]), "-" + "*[" * LONG, "wildcards"),
        (lambda pattern: Settings(exclude=pattern), "(" * 5000, "too large"),
        (lambda pattern: Settings(exclude=pattern), "a{99999999999}", "too large"),
        (lambda pattern: CdxQuery({"filter": [pattern]}, True), "(" * 5000, "too large"),
        (lambda key: CdxQuery({"collapse": [key]}, True), "url:" + "9" * 5000, "whole number"),
    ],
    ids=range(6),
)
def test_what_a_user_types_is_refused_in_words(parse, text, cause):
    with pytest.raises(UsageError, match=cause):
        parse(text)


def test_escapes_in_a_filter_whose_bracket_never_closes():
    assert Filters(["-*[" + "\\" * 99]).verdict(URL) is None


OVERLONG = b"WARC/1.1\r\nContent-Length: %d\r\n\r\n" + b"x" * 1000 + b"\r\n\r\n"


@pytest.mark.parametrize(
    ("damaged", "pack"),
    [
        (OVERLONG % 10**9, bytes),
        (OVERLONG % 100_000, bytes),
        (OVERLONG % 10**9, partial(gzip.compress, compresslevel=0)),
        (b"WARC/1.1\r\nA: " + b"b" * 1000 + b"\r\n", bytes),
    ],
    ids=["past the end", "within the file", "gzip", "fields without an end"],
)
def test_records_that_run_on_again_and_again_are_not_read_again_and_again(damaged, pack, monkeypatch):
    content = pack(damaged) * 500 + pack(b"\r\n") + pack(record("resource", URL, b"last"))
    taken, read_file = [], Stream._read_file
    monkeypatch.setattr(Stream, "_read_file", lambda stream: taken.append(read_file(stream)) or taken[-1])
    *others, (last, _) = reader.scan(io.BytesIO(content), reading.read)
    assert (last.url, sum(isinstance(each, reader.Damage) for each in others)) == (URL, 500)
    assert sum(map(len, taken)) < 20 * len(content)


def test_junk_after_each_record_of_one_gzip_stream_does_not_have_the_file_searched():
    class Counting(io.BytesIO):
        taken = 0

        def read(self, size):
            self.taken += len(data := super().read(size))
            return data

    file = Counting(content := gzip.compress((record("resource", URL, b"a") + b"junk\n") * 100, 0))
    assert (len(list(reader.scan(file, reading.read))), file.taken < 2 * len(content)) == (200, True)


def test_each_target_of_the_fuzzer_accepts_its_samples():
    fuzzer = Path(__file__).parents[1] / "fuzz" / "run.py"
    done = subprocess.run([sys.executable, fuzzer, "--seconds", "0"], capture_output=True, text=True)
    assert (done.returncode, done.stderr, "aclj: " in done.stdout) == (0, "", True)


@pytest.mark.parametrize(
    "body",
    [
        "[" * 5000,
        '{"url": "", "time": 1, "size": 1e999}',
        '{"url": "", "time": 1, "size": 10000000000000000000}',
    ],
    ids=["deep", "endless", "large"],
)
def test_an_imported_visit_that_cannot_be_stored_hides_no_other(archive, body):
    sound = rb'{"url": "", "time": 1, "title": "\ud800\\ud800\ud83d\ude00"}'
    fill(
        archive,
        record("resource", f"urn:visit:{URL}a", body.encode()),
        record("resource", f"urn:visit:{URL}", sound),
    )
    with Archive(archive) as opened:
        (visits := Visits(opened)).update()
        assert [each.title for each in visits.latest()] == ["\ufffd\\ud800\U0001f600"]


def test_a_request_s_header_whose_name_is_not_utf8():
    assert Asked.of(b"GET / HTTP/1.1\r\nAccept: a/b\r\nA\xff: c\r\n\r\n", b"").variant.startswith(
        "accept=a/b"
    )


@pytest.mark.parametrize(
    "rest",
    [b"filename*=\0''a", b"filename*=a; filename*0=b", b"filename*\xff=\xff", b'a="' + b";" * LONG],
    ids=range(4),
)
def test_a_download_with_a_malformed_name(rest):
    assert attachment_name(Headers(b"\nContent-Disposition: attachment; " + rest)) == ""


def test_scripts_that_would_take_too_long_to_rewrite_are_refused():
    with pytest.raises(ValueError, match="nested too deeply"):
        with_site_addresses("a" + ".location" * 5000)
    with pytest.raises(ValueError, match="too many syntax errors"):
        with_site_addresses("import(" + "/* a " * 10_000)
    assert with_site_addresses("f(location);" * 2000).count("__mirror") == 2000


def test_patterns_that_once_went_back_over_a_long_run(tmp_path):
    assert as_a_body(digits := b"1" * LONG + b"!") == digits
    assert cookies_for_scripts(Headers(b"\nSet-Cookie: a=b; " + b"expires=" * LONG)) == ["a=b"]
    for feed in (b"xmlns" * LONG, b"<id " * LONG):
        assert pointed_into_mirror(feed, "sitemap.txt", str) == feed
    assert plain_command(URL + "?" + "csrf" * LONG + "-=1") is None
    assert stable_url(url := f"{URL}?callback=a{'1' * LONG}-", []) == url
    (listed := tmp_path / "list").write_text("0.0.0.0" + " " * LONG + "!\na.test")
    assert BlockList([listed]).blocks(URL, URL, "")
