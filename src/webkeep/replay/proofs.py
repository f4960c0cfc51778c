"""Records that a page ignores what is searched for, as one whose script does the searching does."""

import json
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import parse_qsl

from webkeep.archive.archive import Archive
from webkeep.archive.captures import Capture, of_url
from webkeep.archive.packing import Packed, pack_resource
from webkeep.model.errors import ArchiveError
from webkeep.model.links import Search

_URN = "urn:ignores-query:"


def prove(archive: Archive, search: Search) -> Packed | None:
    """The record, if the search was answered exactly as its address is without a query."""
    address = search.url.partition("?")[0]
    asked, plain = archive.find(search.url), archive.find(address)
    if not (asked and plain and asked.status == plain.status == 200 and asked.digest == plain.digest):
        return None
    if any(each == search for each in _proofs(archive, address)):
        return None
    return pack_resource(
        _URN + address, asked.time, "application/json", json.dumps(search._asdict()).encode()
    )


def proven_alike(archive: Archive, url: str) -> str | None:
    """A captured search that this one differs from only in its words, at a page that ignores them."""
    address, _, query = url.partition("?")
    for search in _proofs(archive, address) if query else ():
        proven = set(parse_qsl(search.url.partition("?")[2], keep_blank_values=True))
        if all(
            pair in proven or pair[0] == search.field for pair in parse_qsl(query, keep_blank_values=True)
        ):
            return search.url
    return None


def _proofs(archive: Archive, address: str) -> Iterator[Search]:
    with archive.catalog.read() as connection:
        records = list(map(Capture._make, connection.execute(of_url(_URN + address).limit(50))))
    for record in records:
        with suppress(ArchiveError, ValueError, TypeError):
            yield Search(**json.loads(archive.document(record).content))
