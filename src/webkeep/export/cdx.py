"""Index lines for any WARC or ARC file, as cdxj-indexer writes them."""

import base64
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from email import message_from_bytes
from typing import BinaryIO
from urllib.parse import unquote_plus, urlencode

from webkeep import urls
from webkeep.extract import coding
from webkeep.model.headers import Headers, status_of
from webkeep.warc import digests
from webkeep.warc.reader import Damage, Record, scan

CDX_HEADING = " CDX N b a m s k r M S V g"
_INDEXED = frozenset({"response", "revisit", "resource", "metadata"})
_LONGEST_QUERY, _MOST_READ = 4096, 16 << 20


@dataclass
class IndexEntry:
    url: str
    stamp: str
    ids: set[str]
    fields: dict[str, str] = field(default_factory=dict)
    """Empty for a record that gets no line."""
    asked: tuple[str, str] | None = None
    """A request's method, and its body as a query."""

    @property
    def keyed_url(self) -> str:
        """The URL with the request's body as a query, which tells it from other requests to that URL."""
        if "method" not in self.fields:
            return self.url
        arguments = filter(None, [f"__wb_method={self.fields['method']}", self.fields["requestBody"]])
        return self.url + ("&" if "?" in self.url else "?") + "&".join(arguments)

    @property
    def key(self) -> str:
        url = urls.normalize(self.keyed_url)
        return urls.surt(url) if url else self.keyed_url.replace(" ", "%20")

    def add_request(self, request: "IndexEntry") -> None:
        assert request.asked
        method, body = request.asked
        if self.fields and method != "GET":
            self.fields |= {"requestBody": body, "method": method}

    def as_cdxj(self, key: str | None = None) -> str:
        return f"{key or self.key} {self.stamp} {json.dumps(self.fields)}"

    def as_cdx(self) -> str:
        given = self.fields | {"digest": self.fields.get("digest", "").rpartition(":")[2]}
        names = ("url", "mime", "status", "digest", "redirect", "meta", "length", "offset", "filename")
        return " ".join([self.key, self.stamp, *(given.get(name) or "-" for name in names)])


def index(file: BinaryIO, name: str) -> Iterator[IndexEntry | Damage]:
    """In the file's order. A request counts if it lies beside its response."""
    pending: IndexEntry | None = None
    finished: IndexEntry | None
    last_offset = -1
    for item in scan(file, _read):
        if isinstance(item, Damage):
            yield item
            continue
        (entry, offset, plain_end), end = item
        if offset == last_offset or end == offset:
            why = "it is compressed as a whole, so its records have no offsets. Convert it with 'warc concat'"
            yield Damage(offset, why)
            return
        last_offset = offset
        if entry.fields:
            entry.fields.update(length=str((plain_end or end) - offset), offset=str(offset), filename=name)
        if pending and _are_a_pair(pending, entry):
            request, response = (entry, pending) if entry.asked else (pending, entry)
            response.add_request(request)
            finished, pending = response, None
        else:
            finished, pending = pending, entry
        if finished and finished.fields:
            yield finished
    if pending and pending.fields:
        yield pending


def _are_a_pair(one: IndexEntry, other: IndexEntry) -> bool:
    return one.url == other.url and bool(one.ids & other.ids) and bool(one.asked) != bool(other.asked)


def _read(record: Record) -> tuple[IndexEntry, int, int | None]:
    given, url = record.fields, record.stated_target.replace(" ", "%20")
    entry = IndexEntry(url, re.sub(r"\D", "", given.get("warc-date")[:19]).ljust(14, "0"), set(record.ids))
    has_head = record.type in ("request", "response", "revisit") and urls.is_http(url.lower())
    head = record.read_head() if has_head else b""
    if record.type == "request":
        method = head.partition(b" ")[0].decode("latin-1").upper() or "GET"
        headers, query = Headers(head), ""
        if method in ("POST", "PUT"):
            query = as_query(_body_of(record, headers), headers.get("content-type"))
        entry.asked = (method, query[:_LONGEST_QUERY])
    elif record.type in _INDEXED and given.get("content-type") != "application/warc-fields":
        declared = Headers(head).get("content-type") if has_head else given.get("content-type")
        fields = {
            "url": url,
            "mime": "warc/revisit" if record.type == "revisit" else re.split(r"[;\s]", declared)[0],
            "status": str(status_of(head) or ""),
            "digest": given.get("warc-payload-digest") or digests.sha1_of(record.chunks()),
        }
        entry.fields = {name: value for name, value in fields.items() if value}
    return entry, record.offset, record.end_in_a_plain_file()


def _body_of(record: Record, headers: Headers) -> bytes:
    is_chunked = "chunked" in headers.get("transfer-encoding").lower()
    chunks = coding.dechunk(record.chunks()) if is_chunked else record.chunks()
    return coding.read_up_to(chunks, _MOST_READ)[0]


def as_query(body: bytes, content_type: str) -> str:
    """A request's body as the query by which cdxj-indexer, pywb and ReplayWeb.page look it up."""
    with suppress(ValueError, RecursionError):
        if content_type.startswith("application/x-www-form-urlencoded"):
            return unquote_plus(body.decode())
        if content_type.startswith("multipart/") and "boundary=" in content_type:
            parts = message_from_bytes(f"Content-Type: {content_type}\n\n".encode() + body).walk()
            named = (
                (part.get_param("name", header="content-disposition"), part.get_payload(decode=True))
                for part in parts
            )
            pairs = [(str(name), value) for name, value in named if name and isinstance(value, bytes)]
            return urlencode(pairs)
        if content_type.startswith(("application/json", "text/plain")):
            return _flattened(body)
    if content_type.startswith("application/json"):
        return ""
    return "__wb_post_data=" + base64.b64encode(body).decode()


def _flattened(body: bytes) -> str:
    """Each leaf under its nearest key. A repeated key is numbered."""
    try:
        documents = [json.loads(body)]
    except ValueError:
        documents = [json.loads(line) for line in body.splitlines() or [b""]]
    seen: Counter[str] = Counter()

    def leaves(value: object, name: str) -> Iterator[tuple[str, str]]:
        if isinstance(value, dict | list):
            for key, member in value.items() if isinstance(value, dict) else ((name, each) for each in value):
                yield from leaves(member, key)
        elif name:
            seen[name] += 1
            yield name if seen[name] == 1 else f"{name}.{seen[name]}_", str(value)

    return urlencode(list(leaves(documents, "")))
