"""Looks into archives with warcio, so that our own reader is not its own judge."""

import gzip
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import zlib
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from warcio import ArchiveIterator

from support.forking import Forker

_FORKER = Forker()
WEBKEEP = [sys.executable, "-m", "webkeep"]
COMPRESSED_ROWS = "SELECT lines FROM crawl_log UNION ALL SELECT lines FROM retired_entries"


@dataclass
class Record:
    type: str
    url: str
    fields: object
    http: object
    content: bytes


def warcs(archive):
    return sorted((archive / "warcs").glob("*.warc.gz"))


def records(archive, *types):
    """Also checks every digest, and that each file is whole."""
    found = []
    for path in warcs(archive):
        gzip.decompress(path.read_bytes())
        with path.open("rb") as file:
            for record in ArchiveIterator(file, check_digests="raise"):
                fields, content = record.rec_headers, record.content_stream().read()
                record.raw_stream.read()
                if record.rec_type in types or not types:
                    found.append(
                        Record(
                            record.rec_type, fields["WARC-Target-URI"], fields, record.http_headers, content
                        )
                    )
    return found


def held(archive, site=None):
    """The URLs that were captured with a good status; as paths if a site is given."""
    good = {r.url for r in records(archive, "response", "revisit") if r.http.get_statuscode() == "200"}
    if site is None:
        return good
    return {url.removeprefix(site.origin) for url in good if url.startswith(site.url)} - {"/robots.txt"}


def everything_in(folder):
    """All the bytes of all its files, with gzip undone, and its catalog's compressed rows."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    plain = (gzip.decompress(p.read_bytes()) if p.suffix == ".gz" else p.read_bytes() for p in files)
    return b"".join([*plain, *map(compressed_rows_in, files)])


def compressed_rows_in(path):
    """Of a catalog that is not encrypted. It is read from a copy, which leaves the archive as it is."""
    if path.name != "catalog.sqlite" or not path.read_bytes().startswith(b"SQLite"):
        return b""
    with tempfile.TemporaryDirectory() as scratch:
        for file in filter(Path.exists, (path, Path(f"{path}-wal"))):
            shutil.copy(file, scratch)
        with closing(sqlite3.connect(Path(scratch, path.name))) as catalog:
            return b"".join(zlib.decompress(lines) for (lines,) in catalog.execute(COMPRESSED_ROWS))


def webkeep(*arguments, **options):
    """Runs the command. No input may bring a traceback."""
    words = list(map(str, arguments))
    # A fork takes no option but `cwd`, and has imported its modules before it sees PYTHONPATH.
    cannot_fork = options.keys() - {"cwd"} or os.environ.get("PYTHONPATH") or not hasattr(os, "fork")
    done = None if cannot_fork else _FORKER.run(words, **options)
    done = done or subprocess.run([*WEBKEEP, *words], capture_output=True, encoding="utf-8", **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done
