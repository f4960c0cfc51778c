"""The versions of pages that an archive holds, and the captures that each of them needs."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import ALL_CAPTURES, Capture, subject_of
from webkeep.archive.metadata.listings import listed_parts
from webkeep.archive.metadata.pins import destinations
from webkeep.archive.metadata.visits import Visit, Visits
from webkeep.db.schema import captures
from webkeep.extract.pdf import PDF
from webkeep.extract.response import HTML_TYPES, MAX_DOCUMENT, find_references, is_searched
from webkeep.model import clock
from webkeep.model.errors import ArchiveError
from webkeep.model.exchange import FTP_LISTING, Exchange
from webkeep.model.headers import Headers
from webkeep.model.links import REQUISITES, Findings, Kind
from webkeep.policy.variants import NAVIGATION
from webkeep.purge.ownership import owners_of_data
from webkeep.replay.matcher import Matcher, Wanted
from webkeep.replay.videos import VIDEOS, videos_of

RENDERINGS = ("pageinfo", "text", "view", "thumbnail", "graph", "flow-failure", "dom", "websockets")
_TELLING_LINE = 20
"""Characters. A shorter line of text may be in any file by chance."""


@dataclass(eq=False)
class Version:
    """A page at one time, or a file that no page needs."""

    url: str
    time: int
    title: str = ""
    needs: set[Capture] = field(default_factory=set)
    visits: list[Visit] = field(default_factory=list)
    is_page: bool = False
    """Rather than a redirect, an error or a file."""

    @property
    def last_used(self) -> int:
        return max([self.time, *(visit.time for visit in self.visits)])

    @property
    def size(self) -> int:
        return sum(each.size for each in self.needs)


def is_document(capture: Capture) -> bool:
    """Whether the library lists it as a page."""
    is_readable = capture.media_type in (*HTML_TYPES, PDF, FTP_LISTING)
    return is_readable and (capture.status, capture.method) == (200, "GET") and urls.is_web(capture.url)


class Inventory:
    def __init__(self, archive: Archive) -> None:
        self._archive, self._matcher = archive, Matcher(archive)
        self.by_url: defaultdict[str, list[Capture]] = defaultdict(list)
        with archive.catalog.read() as connection:
            rows = connection.execute(ALL_CAPTURES.order_by(captures.c.time))
            self.captures = list(map(Capture._make, rows))
        for capture in self.captures:
            self.by_url[capture.url].append(capture)
        log = Visits(archive)
        log.update()
        self.visits, self.pinned = log.latest(), log.pinned()
        self.pinned |= {each for url in self.pinned for each in destinations(archive, url)}
        self.owners: dict[str, set[str]] = {}
        """For the URL of a page's own data, that page under each of its addresses."""
        self._references: dict[tuple[str, str], list[tuple[str, Kind]]] = {}
        self._loaded_by_scripts: defaultdict[tuple[str | None, str], set[Capture]] = defaultdict(set)
        self._with_scripts: set[str] = set()

        self.pages: defaultdict[str, list[Version]] = defaultdict(list)
        for version in sorted(self._versions(), key=lambda each: each.time):
            self.pages[version.url].append(version)
        self.versions = [each for page in self.pages.values() for each in page]
        for versions in self.pages.values():
            self._add_renderings(versions)
        for visit in self.visits:
            if versions := self.pages.get(visit.url, []):
                seen = min(versions, key=lambda each: abs(each.time - (visit.version or visit.time)))
                seen.visits.append(visit)
                seen.title = seen.title or visit.title

    def _versions(self) -> Iterator[Version]:
        """A recording lists all its parts. A crawl's page is read for them."""
        listed = [
            self._from_listing(record)
            for record in self.captures
            if record.url.startswith("urn:pageinfo:")
            and (record.is_recorded or subject_of(record.url) not in self.by_url)
        ]
        known = {
            each for version in listed for each in version.needs if each.url == version.url.partition("#")[0]
        }
        web = [each for each in self.captures if urls.is_web(each.url)]
        read = {
            each: self._from_page(each)
            for each in web
            if each.media_type in HTML_TYPES and each not in known and not self._is_beside_a_page(each)
        }
        parts = {
            each for version in (*listed, *read.values()) for each in version.needs if each.url != version.url
        }
        own = self.pinned | {visit.url for visit in self.visits}
        versions = listed + [
            version
            for page, version in read.items()
            if page not in parts or page.url in own or f"urn:pageinfo:{page.url}" in self.by_url
        ]
        # A page that was only ever loaded by another has its own data too.
        pages = [each for each in (*listed, *read.values()) if each.is_page]
        self._add_variants(pages)
        self._add_own_data(pages, (each for each in web if each.url not in own))
        shared = {
            site: {each for each in loaded if each.url not in self.owners}
            for site, loaded in self._loaded_by_scripts.items()
        }
        for page, version in read.items():
            # A page that was not rendered may load whatever its look-alikes did, but for their own data.
            if page.digest in self._with_scripts and f"urn:pageinfo:{page.url}" not in self.by_url:
                version.needs |= shared.get((page.crawl, urls.host_of(page.url)), set())
        yield from versions
        needed = {each for version in versions for each in version.needs}
        for each in web:
            if each not in needed or (each.url in own and each not in known and each not in read):
                yield read.get(each) or Version(
                    each.url, each.time, each.title or "", {each}, is_page=is_document(each)
                )

    def _is_beside_a_page(self, capture: Capture) -> bool:
        return not capture.is_plain and any(each.is_plain for each in self.by_url[capture.url])

    def _add_variants(self, pages: Iterable[Version]) -> None:
        """What scripts are given at a page's own address belongs to its nearest version."""
        versions = defaultdict[str, list[Version]](list)
        for version in pages:
            versions[version.url].append(version)
        for url, alike in versions.items():
            for capture in filter(self._is_beside_a_page, self.by_url.get(url, ())):
                min(alike, key=lambda each: abs(each.time - capture.time)).needs.add(capture)

    def _add_own_data(self, pages: Iterable[Version], files: Iterable[Capture]) -> None:
        """Often only other pages have loaded it, on the way there. It belongs to the nearest version."""
        versions, loaded = defaultdict[str, list[Version]](list), defaultdict[str, set[str]](set)
        for version in pages:
            versions[version.url].append(version)
            loaded[version.url].update(each.url for each in version.needs)
        self.owners = owners_of_data(loaded, files, self._repeats_text_of)
        for url, owners in self.owners.items():
            for owner, data in product(owners, self.by_url[url]):
                if not any(data in each.needs for each in versions[owner]):
                    min(versions[owner], key=lambda each: abs(each.time - data.time)).needs.add(data)

    def _repeats_text_of(self, data: Capture, page: str) -> bool:
        with suppress(ArchiveError):
            lines = self._archive.made_of("text", page).decode(errors="replace").splitlines()
            if not lines and (document := self._archive.find(page)):
                lines = self._archive.text(document)
            content = self._archive.document(data).content
            return any(line.encode() in content for line in lines if len(line) >= _TELLING_LINE)
        return False

    def _from_listing(self, record: Capture) -> Version:
        version = Version(subject_of(record.url), record.time, needs={record}, is_page=True)
        listed = {version.url.partition("#")[0]: None, **listed_parts(self._archive, record)}
        for url, digest in listed.items():
            self._need(version, url, None, digest)
        return version

    def _from_page(self, page: Capture) -> Version:
        version = Version(page.url, page.time, page.title or "", {page}, is_page=is_document(page))
        for url, kind in self._references_of(page, Kind.PAGE):
            self._need(version, url, kind)
        written = set(version.needs)
        later = next(
            (
                each.time
                for each in self.by_url[page.url]
                if each.time > page.time and not (each.crawl == page.crawl and each.variant != page.variant)
            ),
            clock.NEVER,
        )
        for record in self._made_for("pageinfo", page.url, page.time, later):
            for url in listed_parts(self._archive, record):
                self._need(version, url, Kind.FRAME)
        loaded = {each for each in version.needs - written if each.media_type not in HTML_TYPES}
        self._loaded_by_scripts[page.crawl, urls.host_of(page.url)] |= loaded
        return version

    def _need(self, version: Version, url: str, kind: Kind | None, digest: str | None = None) -> None:
        """With what it leads to. It is read for further parts only if it has a `kind`."""
        waiting = [(url, kind)]
        while waiting:
            url, kind = waiting.pop()
            for capture in set(self._answers(url, version.time, digest)) - version.needs:
                version.needs.add(capture)
                if capture.location:
                    waiting.append((capture.location, kind))
                elif kind:
                    waiting += self._references_of(capture, kind)
                if VIDEOS + url in self.by_url:
                    videos = videos_of(self._archive, url, (capture.time, capture.time), capture.snapshot)
                    waiting += [
                        (VIDEOS + url, None),
                        *((file, Kind.ASSET) for each in videos for file in each.files),
                    ]

    def _answers(self, url: str, time: int, digest: str | None) -> Iterable[Capture]:
        """What replay gives, and all answers to other methods, since no listing tells those apart."""
        held = self.by_url.get(url, [])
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

    def _references_of(self, capture: Capture, kind: Kind) -> list[tuple[str, Kind]]:
        key = (capture.url, capture.digest)
        if key not in self._references:
            found = Findings()
            if capture.size <= MAX_DOCUMENT and is_searched(capture.url, capture.media_type, kind):
                with suppress(ArchiveError):
                    head, body = self._archive.head(capture), b"".join(self._archive.payload(capture))
                    exchange = Exchange(capture.url, 0, b"", head, 200, body)
                    found = find_references(exchange, Headers(head), kind)
            self._references[key] = [(url, each) for each in REQUISITES for url in found.links.get(each, ())]
            if found.has_scripts:
                self._with_scripts.add(capture.digest)
        return self._references[key]

    def _add_renderings(self, versions: list[Version]) -> None:
        times = [each.time for each in versions] + [clock.NEVER]
        for version in versions:
            later = times[bisect_left(times, version.time + 1)]
            for kind in RENDERINGS:
                version.needs.update(self._made_for(kind, version.url, version.time, later))

    def _made_for(self, kind: str, url: str, time: int, later: int) -> list[Capture]:
        """Those made between two versions. A page that a crawl found unchanged uses the last from before."""
        records = [each for each in self.by_url.get(f"urn:{kind}:{url}", ()) if each.time < later]
        latest = {each.device: each for each in records if not each.is_recorded}
        return [each for each in records if each.time >= time or latest.get(each.device) is each]
