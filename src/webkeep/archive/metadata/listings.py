"""The record that lists what a page loaded.

It is also the only way to a page that answered a posted form, which no plain request finds.
"""

from contextlib import suppress
from typing import Any

from webkeep.archive.archive import Archive
from webkeep.archive.captures import Capture, by_any_method, of_url
from webkeep.archive.packing import Packed, pack_json
from webkeep.db.schema import captures
from webkeep.model import clock
from webkeep.model.errors import ArchiveError
from webkeep.model.json_input import parse_json

_c = captures.c


def listing_of(url: str, time: int, parts: dict[str, Capture]) -> Packed:
    listed = {
        part: {"status": each.status, "mime": each.media_type, "digest": each.digest}
        | ({} if each.method == "GET" else {"posted": each.time})
        for part, each in parts.items()
    }
    return pack_json(f"urn:pageinfo:{url}", time, {"url": url, "ts": clock.iso(time), "urls": listed})


def listed_part(archive: Archive, record: Capture, url: str) -> dict[str, object]:
    """What the record says of one URL."""
    with suppress(ArchiveError, ValueError, LookupError, TypeError):
        return dict(parse_json(archive.document(record).content)["urls"][url])
    return {}


def listed_parts(archive: Archive, record: Capture) -> dict[str, str | None]:
    """Each URL, with its digest if a recording made the record."""
    with suppress(ArchiveError, ValueError, LookupError, TypeError, AttributeError):
        listed: dict[str, Any] = parse_json(archive.document(record).content)["urls"]
        return {url: about.get("digest") for url, about in listed.items()}
    return {}


def form_answer(archive: Archive, page: str, time: int) -> Capture | None:
    """What the page's version of that time showed, if that was the answer to a form."""
    url = page.partition("#")[0]
    if archive.latest_posted(url) is None:
        return None
    listing = archive.first(of_url(f"urn:pageinfo:{page}").where(_c.time <= time).order_by(_c.time.desc()))
    about = listed_part(archive, listing, url) if listing else {}
    if isinstance(posted := about.get("posted"), int) and abs(posted) < 2**62:
        return archive.captured_at(url, posted)
    # Earlier recordings listed the digest alone.
    digest = about.get("digest")
    if not isinstance(digest, str) or with_digest(archive, url, digest, is_posted=False):
        return None
    return with_digest(archive, url, digest, is_posted=True)


def with_digest(archive: Archive, url: str, digest: str, is_posted: bool) -> Capture | None:
    method = _c.method != "GET" if is_posted else _c.method == "GET"
    return archive.first(by_any_method(url).where(_c.digest == digest, method).order_by(_c.time.desc()))
