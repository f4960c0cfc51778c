"""Files that others have written: WARC, ARC and WACZ, and the records in them."""

import gzip
import io
import json
import zipfile
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path

import trustme
from cryptography.hazmat.primitives.asymmetric import ec

from webkeep import Library, encryption
from webkeep.archive.ingest import reading
from webkeep.archive.metadata import listings
from webkeep.archive.metadata.visits import Visits
from webkeep.export import cdx, signatures, tools
from webkeep.frontier.history import History, RenderTotals
from webkeep.replay import sockets, videos
from webkeep.verify import likeness
from webkeep.warc import digests, reader, records

from targets.base import SCRATCH, URL, as_file, target
from targets.samples import RESPONSE

KEY = bytes(32)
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


@target(WARC, ARC + ARC, gzip.compress(WARC) + gzip.compress(ARC))
def _warc(data: bytes) -> None:
    for content in (data, gzip.compress(data, 1)):
        list(reader.scan(io.BytesIO(content), reading.read))
    reader.mend_last_record(io.BytesIO(data), reader.Damage(0, "", cut_short=True))


@target(b"sha1:" + b"A" * 32, b"SHA-256:" + b"a" * 43 + b"=", b"md5:" + b"0" * 32)
def _digests(data: bytes) -> None:
    digests.for_index(digests.Check(data.decode(errors="surrogateescape")).expected or "")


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


@target(WARC, ARC, gzip.compress(WARC))
def _index(data: bytes) -> None:
    for each in cdx.index(io.BytesIO(data), "a"):
        if isinstance(each, cdx.IndexEntry):
            each.as_cdx(), each.as_cdxj()


def zipped(files: dict[str, bytes]) -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as package:
        for name, each in files.items():
            package.writestr(name, each)
    return content.getvalue()


@cache
def library() -> Library:
    return Library(Path(SCRATCH.name, "archive"), create=True)


def check(package: bytes) -> None:
    tools.check(as_file(package), lambda _: None)


MANIFEST = json.dumps(
    {"resources": [{"path": "a.warc", "hash": records.digest_of([WARC]), "stats": {}}]}
).encode()
SIGNED = signatures.signed_data(records.digest_of([MANIFEST]), ec.generate_private_key(ec.SECP256R1()))
BY_A_DOMAIN = {"domain": "a.test", "domainCert": trustme.CA().cert_pem.bytes().decode()}


@target(zipped({"a.warc": WARC, "datapackage.json": MANIFEST}))
def _zip(data: bytes) -> None:
    check(data)
    library().import_files([as_file(data)])


@target(MANIFEST)
def _wacz_manifest(data: bytes) -> None:
    check(zipped({"a.warc": WARC, "datapackage.json": data}))


@target(*(json.dumps({"signedData": each}).encode() for each in (SIGNED, SIGNED | BY_A_DOMAIN)))
def _wacz_signature(data: bytes) -> None:
    check(zipped({"a.warc": WARC, "datapackage.json": MANIFEST, "datapackage-digest.json": data}))


DESCRIBED = (
    b'{"webkeep": {"collection": {"title": "a", "seed_lists": [{"urls": ["a.test"]}]}, "crawls": [{"name": "NAME",'
    b'"title": "b", "seeds": ["http://a.test/"], "settings": {"depth": 1}, "started": "2024", "ended": "2025",'
    b'"state": "finished", "reason": "c", "verdict": "d", "log": "log", "report": {"pages": 1, "other_files": 2,'
    b'"redirects": 3, "stored_bytes": 4, "pending": 5, "changes": {"new": 1}, "sent": {"POST": 1},'
    b'"rendered": RENDERED, "problems": [["dead", "e", 1, "http://a.test/"]]}}]}}'
).replace(b"RENDERED", json.dumps([0] * len(RenderTotals._fields)).encode())
LOG = b'{"time": "2024", "url": "http://a.test/", "state": "dead", "status": 404, "size": 1, "via": "a"}\n'
_numbers = count()


def restore(manifest: bytes, log: bytes) -> None:
    """A crawl is restored only once, and only with records that are new."""
    name = b"%014d-0000" % next(_numbers)
    files = {
        "a.warc": WARC.replace(b"b=1", name),
        "datapackage.json": manifest.replace(b"NAME", name),
        "log": log,
    }
    (report,) = library().import_files([as_file(zipped(files))])
    assert report.crawls or (manifest, log) != (DESCRIBED, LOG), report
    for crawl in report.crawls:
        history = History(library().archive.catalog)
        json.dumps(history.report(history.crawls()[-1]).as_totals(), ensure_ascii=False).encode()
        library().watch(crawl)


@target(DESCRIBED)
def _wacz_crawls(data: bytes) -> None:
    restore(data, LOG)


@target(LOG)
def _wacz_log(data: bytes) -> None:
    restore(DESCRIBED, data)


@target(
    b'{"url": "a", "time": 1, "title": "b", "came_from": "http://a.test/", "seconds": 1.5, "version": 2, "size": 3}',
    b'{"urls": {"a": {"digest": "b", "posted": 1}}, "errors": ["c"]}',
    b'[{"url": "http://a.test/v", "title": "a", "sound": "http://a.test/s", "poster": null}]',
)
def _own_record(data: bytes) -> None:
    """An imported file may hold any `urn:` record."""
    url = f"{URL}{next(_numbers)}"
    fields = {
        "WARC-Type": "resource",
        "WARC-Date": "2024-05-17T09:30:00Z",
        "Content-Type": "application/json",
    }
    kinds = ("visit", "pageinfo", "videos", "websockets")
    stored = (records.record(fields | {"WARC-Target-URI": f"urn:{kind}:{url}"}, data) for kind in kinds)
    library().import_files([as_file(b"".join(stored))])
    archive = library().archive
    Visits(archive).update()
    listing = archive.find(f"urn:pageinfo:{url}")
    set(listings.listed_parts(archive, listing).values()), listings.listed_part(archive, listing, "a")
    likeness.new_errors(["a"], likeness.parsed_info(data), False)
    if found := videos.videos_of(archive, url, None):
        videos.player_page(found).encode()
    json.dumps(
        sockets.conversations_of(archive, url, 0, None, None), allow_nan=False, ensure_ascii=False
    ).encode()
