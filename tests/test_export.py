"""WARC and WACZ exports, and the tools for any WARC file."""

import gzip
import hashlib
import json
import zipfile

import pytest
from warcio import ArchiveIterator

from webkeep import Archive

from support.archives import webkeep
from support.site import Reply, image, links
from support.warcs import bring_in, each_gzipped, record, response

URL = "http://www.site.test/"


def read(path):
    with path.open("rb") as file:
        return [
            (each.rec_type, each.rec_headers["WARC-Target-URI"], each.content_stream().read())
            for each in ArchiveIterator(file, check_digests="raise")
            if each.rec_type != "warcinfo"
        ]


def exchange(body, content_type, more_headers=""):
    head = f"POST / HTTP/1.1\r\nContent-Type: {content_type}\r\n{more_headers}\r\n".encode()
    answer = record("response", URL, b"HTTP/1.1 200 OK\r\n\r\n", Record_ID="<urn:x:1>")
    return answer + record("request", URL, head + body, Concurrent_To="<urn:x:1>")


@pytest.fixture
def crawled_twice(crawl, serve):
    """Gives the site, and the second crawl's name."""
    start = "<title>Start</title><p>Herons wade.<img src=a.png>" + links("tagged")
    tagged = Reply("<p>Tagged " * 50, headers={"ETag": '"1"'})
    site = serve(
        {
            "/": start + "<p>More " * 50,
            "/a.png": image("a" * 500),
            "/tagged": lambda hit: Reply(status=304) if hit.headers["If-None-Match"] else tagged,
        }
    )
    crawl(site.url)
    return site, crawl(site.url).report.crawl.name


def test_a_warc_of_revisits_brings_their_originals(crawled_twice, archive, tmp_path):
    site, name = crawled_twice
    file = tmp_path / "out.warc.gz"
    assert webkeep("export", "warc", file, "-a", archive, "--crawl", name).returncode == 0
    assert [kind for kind, url, _ in read(file) if url == site.url] == [
        "response",
        "request",
        "revisit",
        "request",
    ]
    assert bring_in(tmp_path / "other", file.read_bytes())[0].problems == []
    with Archive(tmp_path / "other") as other:
        assert b"".join(other.payload(other.find(site.url + "tagged"))).startswith(b"<p>Tagged")
    assert "--force" in webkeep("export", "warc", file, "-a", archive).stderr
    webkeep("export", "warc", file, "-a", archive, "--type", "image", "--force")
    assert {url for _, url, _ in read(file)} == {site.url + "a.png"}


def test_an_export_of_nothing_leaves_no_file(crawled_twice, archive, tmp_path):
    assert webkeep("export", "wacz", tmp_path / "x.wacz", "-a", archive, "--type", "video").returncode == 1
    assert [path.name for path in tmp_path.iterdir()] == ["archive"]


def test_a_wacz_has_its_digests_pages_and_an_index_that_fits(crawled_twice, archive, tmp_path):
    site, name = crawled_twice
    assert webkeep("export", "wacz", tmp_path / "x.wacz", "-a", archive, "--crawl", name).returncode == 0
    with zipfile.ZipFile(tmp_path / "x.wacz") as package:
        files = {name: package.read(name) for name in package.namelist()}
        # ReplayWeb.page finds no record in a WARC file that comes first and is marked ZIP64.
        assert package.getinfo("archive/data.warc.gz").header_offset > 0
        assert package.getinfo("archive/data.warc.gz").extract_version < zipfile.ZIP64_VERSION
    described = json.loads(files["datapackage.json"])
    assert (described["wacz_version"], described["mainPageUrl"]) == ("1.1.1", site.url)
    for each in [*described["resources"], json.loads(files["datapackage-digest.json"])]:
        assert each["hash"] == "sha256:" + hashlib.sha256(files[each["path"]]).hexdigest()
    first = json.loads(files["pages/pages.jsonl"].splitlines()[1])
    assert (first["url"], first["title"]) == (site.url, "Start")
    assert "Herons wade." in first["text"]
    lines = gzip.decompress(files["indexes/index.cdx.gz"]).splitlines()
    assert lines == sorted(lines)
    for entry in (json.loads(line.split(b" ", 2)[2]) for line in lines):
        stored = files["archive/data.warc.gz"][int(entry["offset"]) :][: int(entry["length"])]
        assert f"WARC-Target-URI: {entry['url']}\r\n".encode() in gzip.decompress(stored)
        assert entry.get("status") != "304"


@pytest.mark.parametrize(
    ("sent", "key"),
    [
        ((b"b=X+y&a=1", "application/x-www-form-urlencoded"), "a=1&b=x%20y"),
        ((b'{"a": [1, 2], "o": {"b": true}}', "application/json"), "a=1&a.2_=2&b=true"),
        ((b"\xff\x00", "application/x-thing"), "__wb_post_data=/wa="),
        ((b"2\r\n\xff\x00\r\n0\r\n\r\n", "x/y", "Transfer-Encoding: chunked\r\n"), "__wb_post_data=/wa="),
    ],
)
def test_a_posts_body_is_part_of_its_key(tmp_path, sent, key):
    (tmp_path / "a.warc").write_bytes(exchange(*sent))
    assert (
        webkeep("warc", "index", tmp_path / "a.warc").stdout.split()[0]
        == f"test,site)/?__wb_method=post&{key}"
    )


def test_index_and_list_give_each_records_place(tmp_path):
    first, second = gzip.compress(response(URL + "b", "x")), gzip.compress(response(URL + "a", status=404))
    file = tmp_path / "a.warc.gz"
    file.write_bytes(first + second)
    _, line, _ = webkeep("warc", "index", file, "--format", "cdx", "--sort").stdout.splitlines()
    assert line.split()[:5] == ["test,site)/a", "20200101000000", URL + "a", "text/html", "404"]
    assert line.split()[-3:] == [str(len(second)), str(len(first)), "a.warc.gz"]
    listed = map(json.loads, webkeep("warc", "list", file, "--json").stdout.splitlines())
    assert [(each["offset"], each["status"]) for each in listed] == [(0, 200), (len(first), 404)]
    assert URL + "a" in webkeep("warc", "list", file).stdout


def test_check_names_the_place_of_a_changed_byte(tmp_path):
    good, file = response(URL, "good"), tmp_path / "a.warc"
    file.write_bytes(good)
    assert webkeep("warc", "check", file).returncode == 0
    file.write_bytes(good + good.replace(b"good", b"gold"))
    done = webkeep("warc", "check", file)
    assert done.returncode == 1
    assert f"at byte {len(good)}" in done.stderr


@pytest.mark.parametrize("tool", ["index", "check", "list", "extract", "split"])
def test_what_is_no_warc_is_called_so(tmp_path, tool):
    (tmp_path / "a.warc").write_text("Dear reader,\n")
    done = webkeep("warc", tool, "a.warc", cwd=tmp_path)
    assert (done.returncode, done.stderr.strip()) == (1, "a.warc is not a WARC or ARC file.")


def test_split_and_concat_keep_every_record(tmp_path):
    whole = tmp_path / "a.warc.gz"
    whole.write_bytes(each_gzipped(*(response(f"{URL}{n}", f"page {n}") for n in range(9))))
    parts = webkeep("warc", "split", whole, "--size", "1kB", "-o", tmp_path / "parts").stdout.split()
    assert len(parts) > 2
    webkeep("warc", "concat", *parts, "-o", tmp_path / "b.warc")
    assert read(tmp_path / "b.warc") == read(whole)


def test_extract_gives_safe_names(tmp_path):
    paths = ["..%2f..%2fout", "a", "a/b.txt?v=1"]
    (tmp_path / "a.warc").write_bytes(b"".join(response(URL + path, path) for path in paths))
    webkeep("warc", "extract", "a.warc", "-o", "files", cwd=tmp_path)
    assert sorted(path.read_text() for path in (tmp_path / "files/www.site.test").rglob("*.html")) == paths
