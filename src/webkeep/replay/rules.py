"""Replay rules: records of what a crawl has proved of a site, such as a query that it ignores."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import ALL_CAPTURES, Capture, key_starts_with
from webkeep.archive.packing import Packed, pack_json, pack_resource
from webkeep.archive.recoding import have_same_content
from webkeep.model import clock
from webkeep.model.errors import ArchiveError
from webkeep.model.json_input import parse_json
from webkeep.model.links import Search
from webkeep.policy.return_addresses import ReturnAddress
from webkeep.policy.session_ids import SessionId
from webkeep.replay.nearby import at_same_path

_MOST_RULES = 50
IGNORES_QUERY = "urn:ignores-query:"
_SESSION_URN = "urn:session-id:"
_RETURN_URN = "urn:return-address:"
_BLOCK_URN = "urn:block-page:"


def prove(archive: Archive, search: Search) -> Packed | None:
    """The record, if the search was answered exactly as its address is without a query."""
    address = search.url.partition("?")[0]
    asked, plain = archive.find(search.url), archive.find(address)
    if not (asked and plain and asked.status == plain.status == 200):
        return None
    if not have_same_content(archive, asked, plain) or search in _ignored_searches(archive, address):
        return None
    return pack_json(IGNORES_QUERY + address, asked.time, search._asdict())


def of_session_id(origin: str, session_id: SessionId) -> Packed:
    return pack_json(f"{_SESSION_URN}{origin}/", clock.now(), session_id._asdict())


def session_ids(archive: Archive, url: str, since: int = 0) -> Iterator[SessionId]:
    """Those of the URL's site, the latest first."""
    for stored in _stored(archive, f"{_SESSION_URN}{urls.origin_of(url)}/", since):
        if isinstance(stored.get("place"), str) and isinstance(stored.get("value"), str):
            yield SessionId(stored["place"], stored["value"])


def of_return_address(origin: str, rule: ReturnAddress) -> Packed:
    return pack_json(f"{_RETURN_URN}{origin}/", clock.now(), rule._asdict())


def of_block(url: str, time: int) -> Packed:
    """Says that the capture of that time is not the page."""
    return pack_resource(_BLOCK_URN + url, time, "text/plain", b"The host was blocking the crawl.")


def has_block_pages(archive: Archive) -> bool:
    return archive.first(ALL_CAPTURES.where(key_starts_with(_BLOCK_URN))) is not None


def is_block_page(archive: Archive, capture: Capture) -> bool:
    return archive.captured_at(_BLOCK_URN + capture.url, capture.time) is not None


def proven_alikes(archive: Archive, url: str) -> Iterator[str]:
    """Other URLs that the site is known to answer in the same way."""
    if search := _same_search(archive, url):
        yield search
    canonical = url
    for session_id in session_ids(archive, url):
        if (other := session_id.put_into(canonical)) != canonical:
            yield (canonical := other)
    yield from _under_another_return_address(archive, url)


def _under_another_return_address(archive: Archive, url: str) -> Iterator[str]:
    for stored in _stored(archive, f"{_RETURN_URN}{urls.origin_of(url)}/") if "?" in url else ():
        rule = ReturnAddress(str(stored.get("pattern")), str(stored.get("argument")))
        if rule.covers(url):
            others = filter(rule.covers, (each.url for each in at_same_path(archive, url, _MOST_RULES)))
            yield from (each for each in others if rule.rest_of(each) == rule.rest_of(url))


def _same_search(archive: Archive, url: str) -> str | None:
    """A captured search that this one differs from only in its words, at a page that ignores them."""
    address, _, query = url.partition("?")
    for search in _ignored_searches(archive, address) if query else ():
        proven = set(parse_qsl(search.url.partition("?")[2], keep_blank_values=True))
        others = set(parse_qsl(query, keep_blank_values=True)) - proven
        if all(name == search.field for name, _ in others):
            return search.url
    return None


def _ignored_searches(archive: Archive, address: str) -> Iterator[Search]:
    for stored in _stored(archive, IGNORES_QUERY + address):
        with suppress(TypeError):
            yield Search(**stored)


def _stored(archive: Archive, urn: str, since: int = 0) -> Iterator[dict[str, Any]]:
    for record in archive.versions(urn, clock.NEVER, _MOST_RULES):
        with suppress(ArchiveError, ValueError, TypeError):
            if record.time >= since:
                yield dict(parse_json(archive.document(record).content))
