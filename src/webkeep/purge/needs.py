"""Finds the captures that one version of a page needs."""

from collections.abc import Callable, Iterable
from itertools import product
from typing import NamedTuple

from cachetools import LRUCache

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import Capture, is_document, subject_of
from webkeep.archive.metadata.listings import listed_parts
from webkeep.extract.response import HTML_TYPES
from webkeep.model import clock
from webkeep.model.links import REQUISITES, Kind
from webkeep.policy.variants import NAVIGATION
from webkeep.purge.inventory import Version
from webkeep.replay.matcher import Matcher, Wanted
from webkeep.replay.references import findings_in
from webkeep.replay.videos import VIDEOS, videos_of

_REMEMBERED = 5000


class _References(NamedTuple):
    parts: list[tuple[str, Kind]]
    has_scripts: bool


class Needs:
    """A recording lists all its parts. A crawl's page is read for them."""

    def __init__(self, archive: Archive, at_url: Callable[[str], list[Capture]]) -> None:
        self._archive, self._matcher, self._at_url = archive, Matcher(archive), at_url
        self._references: LRUCache[tuple[str, str], _References] = LRUCache(_REMEMBERED)

    def of_listing(self, record: Capture) -> Version:
        version = Version(subject_of(record.url), record.time, needs={record}, is_page=True)
        listed = {version.url.partition("#")[0]: None, **listed_parts(self._archive, record)}
        for url, digest in listed.items():
            self._need(version, url, None, digest)
        return version

    def of_page(self, page: Capture) -> tuple[Version, set[Capture]]:
        """Returns the page's version, and the files that only its scripts loaded."""
        version = Version(page.url, page.time, page.title or "", {page}, is_page=is_document(page))
        for url, kind in self._references_of(page, Kind.PAGE).parts:
            self._need(version, url, kind)
        written = set(version.needs)
        later = next(
            (
                each.time
                for each in self._at_url(page.url)
                if each.time > page.time and not (each.crawl == page.crawl and each.variant != page.variant)
            ),
            clock.NEVER,
        )
        for record in self.made_for("pageinfo", page.url, page.time, later):
            for url in listed_parts(self._archive, record):
                self._need(version, url, Kind.FRAME)
        return version, {each for each in version.needs - written if each.media_type not in HTML_TYPES}

    def has_scripts(self, page: Capture) -> bool:
        return self._references_of(page, Kind.PAGE).has_scripts

    def made_for(self, kind: str, url: str, time: int, later: int) -> list[Capture]:
        """Those made between two versions. A page that a crawl found unchanged uses the last from before."""
        records = [each for each in self._at_url(f"urn:{kind}:{url}") if each.time < later]
        latest = {each.device: each for each in records if not each.is_recorded}
        return [each for each in records if each.time >= time or latest.get(each.device) is each]

    def _need(self, version: Version, url: str, kind: Kind | None, digest: str | None = None) -> None:
        """Adds a URL and what it leads to. It is searched for further parts only if it has a `kind`."""
        waiting = [(url, kind)]
        while waiting:
            url, kind = waiting.pop()
            for capture in set(self._answers(url, version.time, digest)) - version.needs:
                version.needs.add(capture)
                if capture.location:
                    waiting.append((capture.location, kind))
                elif kind:
                    waiting += self._references_of(capture, kind).parts
                if self._at_url(VIDEOS + url):
                    videos = videos_of(self._archive, url, (capture.time, capture.time), capture.snapshot)
                    waiting += [
                        (VIDEOS + url, None),
                        *((file, Kind.ASSET) for each in videos for file in each.files),
                    ]

    def _answers(self, url: str, time: int, digest: str | None) -> Iterable[Capture]:
        """What replay gives, and all answers to other methods, since no listing tells those apart."""
        held = self._at_url(url)
        if len(held) == 1 or not urls.is_web(url):
            return held
        found = [each for each in held if each.method != "GET"]
        same = [each for each in held if each.digest == digest]
        found += sorted(same, key=lambda each: abs(each.time - time))[:1]
        asked = {each.variant or NAVIGATION for each in held}
        for device, variant in product({each.device for each in held} | {None}, asked):
            found += filter(
                None, [self._matcher.find(Wanted(url, (time, time), device=device, variant=variant))]
            )
        return found

    def _references_of(self, capture: Capture, kind: Kind) -> _References:
        if (key := (capture.url, capture.digest)) not in self._references:
            found = findings_in(self._archive, capture, kind)
            parts = [(url, each) for each in REQUISITES for url in found.links.get(each, ())]
            self._references[key] = _References(parts, found.has_scripts)
        return self._references[key]
