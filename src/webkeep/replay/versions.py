"""What a reader was shown at each capture of a page: its text after its scripts ran, and its pictures."""

from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from webkeep.archive.archive import Archive
from webkeep.archive.captures import Capture, as_a_reader_gets, by_device, of_url
from webkeep.db.schema import captures
from webkeep.extract.response import HTML_TYPES
from webkeep.model import clock
from webkeep.model.errors import ArchiveError
from webkeep.model.json_input import parse_json
from webkeep.model.links import Kind
from webkeep.replay.references import findings_in

_MOST_PICTURES = 200


class Version(NamedTuple):
    capture: Capture
    rendered: Capture | None
    """The record of its text."""
    pictures: dict[str, Capture]

    def differs_from(self, other: "Version") -> bool:
        has_other_text = is_a_route = False
        if self.rendered and other.rendered:
            has_other_text = self.rendered.digest != other.rendered.digest
            # An app's routes share one document, so its bytes say nothing.
            is_a_route = "#" in self.rendered.url
        has_other_bytes = self.capture.digest != other.capture.digest and not is_a_route
        return bool(has_other_bytes or has_other_text or self.changed_pictures(other))

    def changed_pictures(self, earlier: "Version") -> list[tuple[Capture | None, Capture | None]]:
        """Each as it was and as it is. One that has only moved to another address has not changed."""
        had, has = ({each.digest for each in version.pictures.values()} for version in (earlier, self))
        pairs = (
            (earlier.pictures.get(url), self.pictures.get(url)) for url in earlier.pictures | self.pictures
        )
        return [
            (old, new)
            for old, new in pairs
            if (old and old.digest not in has) or (new and new.digest not in had)
        ]


class Versions:
    """Of one page, or of one route of an app, on one device."""

    def __init__(self, archive: Archive, url: str, route: str, device: str | None) -> None:
        self._archive, self._url, self._route, self._device = archive, url, route, device
        self._times = archive.times(as_a_reader_gets(url).where(by_device(device)))
        self._captures_of = lru_cache(None)(self._all_of)
        self._parts: dict[str, Sequence[str]] = {}

    def at(self, capture: Capture) -> Version:
        rendered, info = (self._made_of(kind, capture) for kind in ("text", "pageinfo"))
        named = [*self._parts_of(capture), *(self._parts_of(info) if info else ())]
        found = ((url, self._picture(url, capture)) for url in list(dict.fromkeys(named))[:_MOST_PICTURES])
        return Version(capture, rendered, {url: picture for url, picture in found if picture})

    def texts_of(self, *versions: Version) -> list[list[str]]:
        """Rendered text is compared only with rendered text, since it is laid out otherwise."""
        records = [each.rendered for each in versions if each.rendered]
        if len(records) < len(versions):
            return [self._archive.text(each.capture) for each in versions]
        return [self._archive.text(each) for each in records]

    def _made_of(self, kind: str, page: Capture) -> Capture | None:
        """A page that was found unchanged, with all its parts, was not rendered again."""
        place = bisect_left(self._times, page.time + 1)
        until = self._times[place] if place < len(self._times) else clock.NEVER
        since = self._archive.unchanged_since(page)
        records = self._captures_of(f"urn:{kind}:{self._url}{self._route}")
        own = [each for each in records if each.device == self._device and since <= each.time < until]
        return next((each for each in own if each.time >= page.time), own[-1] if own else None)

    def _parts_of(self, record: Capture) -> Sequence[str]:
        if record.digest not in self._parts:
            self._parts[record.digest] = ()
            with suppress(ArchiveError, ValueError, LookupError, TypeError, AttributeError):
                self._parts[record.digest] = self._read_parts(record)
        return self._parts[record.digest]

    def _read_parts(self, record: Capture) -> Sequence[str]:
        if record.url.startswith("urn:"):
            loaded = parse_json(self._archive.document(record).content)["urls"]
            return [url for url, about in loaded.items() if about.get("type") == "image"]
        if record.media_type not in HTML_TYPES or not 200 <= record.status < 300:
            return ()
        return findings_in(self._archive, record, Kind.PAGE).links.get(Kind.ASSET, ())

    def _picture(self, url: str, page: Capture) -> Capture | None:
        """As replay picks it."""
        good = (
            each
            for each in self._captures_of(url)
            if each.status == 200 and each.media_type.startswith("image/")
        )
        return min(
            good, key=lambda each: (each.snapshot != page.snapshot, abs(each.time - page.time)), default=None
        )

    def _all_of(self, url: str) -> list[Capture]:
        return self._archive.select(of_url(url).order_by(captures.c.time))
