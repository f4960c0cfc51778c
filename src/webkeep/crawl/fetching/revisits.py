"""Fetches a URL that the archive already holds only as far as it has changed, and only when it is due."""

import asyncio
from contextlib import suppress
from functools import partial

from webkeep.archive.archive import Archive
from webkeep.archive.captures import Capture, by_device, of_url
from webkeep.archive.recoding import as_archived
from webkeep.crawl.messages import Fetched
from webkeep.db.schema import captures
from webkeep.extract.response import MAX_DOCUMENT, is_searched
from webkeep.fetch.heads import variant_of
from webkeep.frontier.entry import Entry
from webkeep.model import clock
from webkeep.model.devices import Device, mark_of
from webkeep.model.errors import ArchiveError
from webkeep.model.exchange import Exchange, PriorCapture, Request, Result, Zone
from webkeep.model.headers import Headers
from webkeep.model.links import Kind
from webkeep.model.settings import Settings
from webkeep.policy import addresses, freshness, variants

_VALIDATORS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}
_VERSIONS_COMPARED, _MOST_VARIANTS = 10, 1000


class Revisits:
    """`began` is when the crawl did. What it has captured since is no earlier version."""

    def __init__(self, archive: Archive, began: int, settings: Settings) -> None:
        self.is_recrawl = archive.has_captures_before(began)
        self.skips_what_is_fresh = self.is_recrawl and (settings.due or settings.every is not None)
        self._archive = archive
        self._began = began
        self._reuses = settings.reuse
        self._usual_interval = min(settings.every or freshness.DAY, freshness.DAY)

    def earlier(self, url: str, device: Device | None, variant: str | None = None) -> Capture | None:
        return next(iter(self._versions(url, device, variant, 1)), None) if self.is_recrawl else None

    def variants_of(self, url: str, device: Device | None, time: int) -> set[str | None]:
        """The entries that it had in the last crawl before a time, by their variants."""
        query = of_url(url).where(by_device(mark_of(device)), captures.c.time < time)
        found = self._archive.select(query.order_by(captures.c.time.desc()).limit(_MOST_VARIANTS))
        return {
            None if each.is_plain else each.variant for each in found if each.crawl == found[0].crawl
        } or {None}

    def if_changed(self, request: Request, earlier: Capture | None) -> Request:
        head = self._sound_head(earlier) if self._reuses else None
        if earlier is None or head is None:
            return request
        headers = Headers(head)
        # A 304 would confirm the old answer, though it was to a request that differed in what matters.
        if variants.may_differ(request.url, variant_of(request), earlier.variant, 200, headers):
            return request
        known = {asking: value for name, asking in _VALIDATORS.items() if (value := headers.get(name))}
        return request._replace(conditions=tuple(f"{asking}: {value}" for asking, value in known.items()))

    async def as_archived(self, fetched: Fetched) -> Fetched:
        """A body that was only compressed anew gives way to the earlier one, and so counts as unchanged."""
        if not fetched.earlier or fetched.prior or not (exchange := fetched.result.exchange):
            return fetched
        compare = partial(as_archived, self._archive, exchange, fetched.earlier)
        exchange = compare() if isinstance(exchange.body, bytes) else await asyncio.to_thread(compare)
        return fetched._replace(result=fetched.result._replace(exchange=exchange))

    def unless_due(self, entry: Entry) -> Fetched | None:
        """The earlier capture, if the entry is not due. Its links are followed, to reach what is."""
        if not self.skips_what_is_fresh or entry.discovery.kind is Kind.SITEMAP:
            return None
        versions = self._versions(
            entry.url, entry.discovery.device, entry.discovery.variant, _VERSIONS_COMPARED
        )
        if not versions or (head := self._sound_head(versions[0])) is None:
            return None
        history = [(each.time, each.digest) for each in reversed(versions)]
        if freshness.is_due(history, Headers(head), entry.discovery.hint, clock.now(), self._usual_interval):
            return None
        zone = self._archive.zone_of(versions[0])
        is_within_reach = addresses.permits(entry.discovery.reach, zone)
        return self.as_before(entry, versions[0], Result(None, zone=zone if is_within_reach else Zone.PUBLIC))

    def _versions(self, url: str, device: Device | None, variant: str | None, most: int) -> list[Capture]:
        return self._archive.versions(url, self._began, most, mark_of(device), variant or variants.NAVIGATION)

    def _sound_head(self, capture: Capture | None) -> bytes | None:
        with suppress(ArchiveError):
            if capture and capture.status == 200 and not capture.truncated:
                return self._archive.head(capture)
        return None

    def as_before(self, entry: Entry, earlier: Capture, result: Result) -> Fetched | None:
        """The earlier capture, read back in place of a 304. None if it cannot be read."""
        archive, kind = self._archive, entry.discovery.kind
        is_read = is_searched(earlier.url, earlier.media_type, kind) and earlier.size <= MAX_DOCUMENT
        try:
            original = archive.original(earlier)
            body = b"".join(archive.payload(original)) if is_read else b""
            stored = Exchange(earlier.url, earlier.time, b"", archive.head(earlier), earlier.status, body)
        except ArchiveError:
            return None
        prior = PriorCapture(
            earlier.media_type, earlier.digest, earlier.size, original.url, original.time, result.exchange
        )
        return Fetched(entry, result._replace(exchange=stored), earlier, prior, clock.now())
