"""Makes WARC records by hand, as other tools would."""

import base64
import gzip
import hashlib
import uuid

from webkeep import Archive
from webkeep.archive.ingest.importing import importing


def sha1(data):
    return "sha1:" + base64.b32encode(hashlib.sha1(data).digest()).decode()


def record(kind, url, block, date="2020-01-01", **fields):
    named = {
        "WARC-Type": kind,
        "WARC-Record-ID": f"<{uuid.uuid4().urn}>",
        "WARC-Date": date + "T00:00:00Z"[len(date) - 10 :],
        "WARC-Target-URI": url,
        "WARC-Block-Digest": sha1(block),
        **{"WARC-" + name.replace("_", "-"): value for name, value in fields.items()},
        "Content-Length": len(block),
    }
    return (
        "".join(["WARC/1.0\r\n", *(f"{k}: {v}\r\n" for k, v in named.items()), "\r\n"]).encode()
        + block
        + b"\r\n\r\n"
    )


def response(url, body="", date="2020-01-01", status=200, media_type="text/html; charset=utf-8", **headers):
    content = body.encode() if isinstance(body, str) else body
    lines = [
        f"{name.replace('_', '-')}: {value}\r\n"
        for name, value in {"Content_Type": media_type, **headers}.items()
    ]
    head = f"HTTP/1.1 {status} X\r\n{''.join(lines)}\r\n".encode()
    return record("response", url, head + content, date, Payload_Digest=sha1(content))


def posted(url, sent, answer, content_type="application/json", date="2020-01-01"):
    request = f"POST / HTTP/1.1\r\nContent-Type: {content_type}\r\n\r\n{sent}".encode()
    return response(url, answer, date) + record("request", url, request, date)


def each_gzipped(*records):
    return b"".join(map(gzip.compress, records))


def bring_in(archive, *contents):
    """Imports each as a file, and returns the reports."""
    paths = []
    for content in contents:
        paths.append(archive.parent / f"{uuid.uuid4().hex}.warc")
        paths[-1].write_bytes(content)
    with Archive(archive, create=True) as opened, importing(opened) as import_file:
        reports = list(map(import_file, paths))
    assert [path.read_bytes() for path in paths] == list(contents)
    return reports


def fill(archive, *records):
    (report,) = bring_in(archive, b"".join(records))
    assert report.problems == []
