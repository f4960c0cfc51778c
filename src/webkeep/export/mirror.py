"""Writes an archive as plain files that any web server can host."""

import codecs
import html
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import Capture
from webkeep.archive.checks import Results
from webkeep.export import resources
from webkeep.export.contents import write_contents
from webkeep.export.destination import writing
from webkeep.export.extent import extent_of
from webkeep.export.feeds import may_list_addresses, pointed_into_mirror
from webkeep.export.links import MISSING, Links, Targets
from webkeep.export.markup import Markup
from webkeep.export.names import INDEX, OWN, quoted
from webkeep.export.other_sites import OtherSites
from webkeep.export.page import PageRewriter, forwarding_page
from webkeep.export.plan import Plan, Planned
from webkeep.export.runtime import STATIC, write_runtime
from webkeep.export.search import write_search
from webkeep.export.servers import ServerName, write_rules
from webkeep.export.snapshot import Snapshot
from webkeep.export.staging import Draft, other_files, replacing
from webkeep.extract import coding, css
from webkeep.extract.document import Document
from webkeep.extract.listing import entries_of
from webkeep.extract.playlists import is_playlist
from webkeep.extract.response import MAX_DOCUMENT
from webkeep.model import clock
from webkeep.model.address import Address
from webkeep.model.errors import ArchiveError, UsageError
from webkeep.model.exchange import FTP_LISTING
from webkeep.model.headers import Headers
from webkeep.model.units import count_of
from webkeep.policy.variants import NAVIGATION
from webkeep.replay.answer import answer_for_a_page
from webkeep.replay.still import still_copy_of, without_scripts
from webkeep.replay.videos import VIDEOS, player_page, videos_of
from webkeep.restrictions.privacy import private_sources
from webkeep.restrictions.readable import readable
from webkeep.urls import Resolver

_REWRITTEN = re.compile(
    r"\.(?:html?|css|m?js|svg|xhtml|webmanifest|m3u8)$|manifest[^/]*\.json$", re.IGNORECASE
).search
_XML_DECLARATION = re.compile(r"\A\s*<\?xml\s[^>]*>")


@dataclass(frozen=True, kw_only=True)
class MirrorSettings:
    start: str | None = None
    at: str | None = None
    device: str | None = None
    sealed: bool = False
    force: bool = False
    server_config: ServerName | None = None
    base_url: str | None = None
    with_private: bool = False
    all_sites: bool = False
    keeps: Sequence[str] = ()
    """URLs whose sites are included even if nothing leads to them."""
    crawl: str | None = None
    """The crawl that was run for this mirror. It gives the start page, and how private the mirror is."""

    def __post_init__(self) -> None:
        if self.base_url and not (
            re.fullmatch(r"https?://[^?#]+", self.base_url) and urls.normalize(self.base_url)
        ):
            raise UsageError(
                f"{self.base_url} is not a valid address for a mirror. Give one such as https://example.org/old/."
            )


@dataclass
class MirrorReport:
    start: str
    files: int = 0
    size: int = 0
    disabled_forms: int = 0
    has_search: bool = False
    has_lost_files: bool = False
    problems: list[str] = field(default_factory=list)
    """Files that are missing, not whole, or not rewritten, and old addresses that are not kept."""
    private: int = 0
    """Files in it that were recorded, or captured with credentials."""
    held_back: list[str] = field(default_factory=list)
    """Crawls, imports and recordings that were left out, since they are private."""
    other_sites: dict[str, int] = field(default_factory=dict)
    """How many URLs of each host were left out, since nothing in the mirror leads to them."""


def export_mirror(whole: Archive, destination: Path, settings: MirrorSettings) -> MirrorReport:
    archive = readable(whole)
    when = clock.period(settings.at) if settings.at else None
    snapshot_of = partial(Snapshot, when=when, device=settings.device)
    with writing(destination), ExitStack() as stack:
        check_destination(destination, archive.address, settings.force)
        extent = extent_of(archive, snapshot_of, settings.start, settings.with_private, settings.crawl)
        included, other_sites = extent.archive, dict[str, int]()
        if not settings.all_sites:
            others = OtherSites(included, snapshot_of, [extent.start, extent.seed, *settings.keeps])
            included, other_sites = stack.enter_context(closing(others)).leave_out()
        (snapshot := snapshot_of(included)).prefer_crawl_of(extent.start)
        with closing(Plan(snapshot, extent.start)) as plan, replacing(destination) as draft:
            plan.add_forwarders(with_queries=settings.server_config not in ("nginx", "apache"))
            report = _Mirror(Targets(plan, settings.sealed), draft, settings).write()
            if private := private_sources(whole):
                report.private = sum(each.capture.source in private for each in plan.files())
    report.held_back, report.other_sites = sorted(extent.held_back), other_sites
    if archive.blocks and (withheld := sum(not archive.allows(each) for each in whole.captures())):
        report.problems.append(f"Access rules kept {count_of(withheld, 'capture')} out of the mirror.")
    return report


def check_destination(destination: Path, archive: Address, force: bool) -> None:
    if not archive.is_database and destination.resolve().is_relative_to(archive.folder().resolve()):
        raise UsageError(f"{destination} is inside the archive. Choose another folder.")
    if destination.exists() and not destination.is_dir():
        raise UsageError(f"{destination} is a file. Name a folder.")
    if not force and (other := next(other_files(destination), None)):
        raise UsageError(
            f"{destination} holds other files, such as {other}. Choose another folder, or pass --force."
        )


class _Mirror:
    def __init__(self, targets: Targets, folder: Draft, settings: MirrorSettings) -> None:
        self._targets = targets
        self._plan = targets.plan
        self._archive = targets.plan.snapshot.archive
        self._folder = folder
        self._settings = settings
        self._pages = PageRewriter(targets)
        self._players = targets.plan.snapshot.subjects_of(VIDEOS)
        checks = Results(self._archive.catalog).earlier().values()
        self._broken = {(each.url, each.captured) for each in checks if each.faults and not each.view}
        self._report = MirrorReport(targets.plan.start)

    def write(self) -> MirrorReport:
        folder, plan, report, server = self._folder, self._plan, self._report, self._settings.server_config
        for file in plan.files():
            try:
                report.size += folder.write(file.path, self._content(file))
                report.files += 1
            except ArchiveError as error:
                if folder.replaces(file.path):
                    raise ArchiveError(
                        f"{error} The earlier mirror was kept. To export what can be read, name a new folder."
                    ) from None
                folder.remove(file.path)
                report.has_lost_files = True
                report.problems.append(str(error))
        self._write_forwarders()
        folder.write(MISSING, [(STATIC / "missing.html").read_bytes()])
        for path, content in ((".nojekyll", b""), ("404.html", (STATIC / "404.html").read_bytes())):
            if folder.is_free(path):
                folder.write(path, [content])
        if server:
            write_rules(server, self._targets, folder, report.problems.append)
        pages = self._pages
        # An app may draw its search box itself, and then turns to ours for what it cannot ask its server.
        needs_search = pages.has_server_search or (pages.has_scripts and not pages.has_static_search)
        report.disabled_forms, report.has_search = pages.disabled_forms, pages.has_server_search
        write_runtime(self._targets, folder, needs_search)
        write_contents(plan, folder)
        if needs_search:
            write_search(plan, folder, folder.scratch)
        return report

    def _write_forwarders(self) -> None:
        plan = self._plan
        for path, address in plan.forwarders():
            moved = plan.snapshot.first(address)
            target = moved and (moved.location or (address if self._targets.path_of(address) else None))
            self._folder.write(path, [forwarding_page(self._targets, path, address, target)])
        if not plan.has_file(INDEX):
            home = urls.origin_of(plan.start) + "/"
            self._folder.write(INDEX, [forwarding_page(self._targets, INDEX, home, plan.start)])

    def _content(self, file: Planned) -> Iterable[bytes]:
        capture, archive = file.capture, self._archive
        if capture.truncated:
            self._report.problems.append(f"{file.url} was not captured whole ({capture.truncated}).")
        headers = Headers(archive.head(capture))
        if file.url in self._players and (
            videos := videos_of(archive, file.url, (capture.time,) * 2, capture.snapshot)
        ):
            return [self._pages.rewrite(file, Document(file.url, player_page(videos).encode()), Headers(b""))]
        if is_playlist(file.url, capture.media_type):
            chunks = iter(answer_for_a_page(archive, capture, "").body)
        else:
            chunks = coding.decode_leniently(archive.payload(capture), headers)
        is_a_feed = self._settings.base_url and may_list_addresses(file.path)
        is_rewritten = _REWRITTEN(file.path) and file.path not in self._targets.downloads
        if not (is_a_feed or is_rewritten) or (capture.method != "GET" and "html" not in capture.media_type):
            return chunks
        content, _ = coding.read_up_to(chunks, MAX_DOCUMENT)
        why = "it is too large"
        if len(content) <= MAX_DOCUMENT:
            document = Document(file.url, content, headers.get("content-type"))
            try:
                return [self._feed(file, content) if is_a_feed else self._rewritten(file, document, headers)]
            except (ValueError, RecursionError) as error:
                why = f"it could not be parsed ({error})"
        self._report.problems.append(f"The references in {file.url} were left as they are: {why}.")
        return chain([content], chunks)

    def _rewritten(self, file: Planned, document: Document, headers: Headers) -> bytes:
        """Text becomes UTF-8, since a static server cannot say what else it is."""
        links = Links(self._targets, Resolver(file.url), file.path)
        extension = file.path.rpartition(".")[2].lower()
        if file.capture.media_type == FTP_LISTING:
            document = _listing_as_a_page(document)
        if extension in ("html", "htm"):
            if _is_data(file.capture, document):
                return document.decode()[1].encode(errors="replace")
            return self._pages.rewrite(file, document, headers, self._write_still_copy(file))
        if extension == "css":
            return resources.rewrite_sheet(css.text_of(document), links).encode(errors="replace")
        rewrite = _REWRITERS.get(extension, resources.rewrite_manifest)
        return rewrite(document.decode()[1], links).encode(errors="replace")

    def _feed(self, file: Planned, content: bytes) -> bytes:
        links = Links(self._targets, Resolver(file.url), file.path)
        top = str(urls.normalize(self._settings.base_url or "")).removesuffix("/")

        def address_of(reference: str) -> str | None:
            if not (path := links.path_of(reference)):
                return None
            fragment = "".join(reference.partition("#")[1:])
            return top + re.sub(f"/{INDEX}$", "/", "/" + quoted(path)) + fragment

        return pointed_into_mirror(content, file.path, address_of)

    def _write_still_copy(self, page: Planned) -> str | None:
        """Of a page that a check has found broken. Returns its path."""
        still = (page.url, page.capture.time) in self._broken and still_copy_of(self._archive, page.capture)
        if not still:
            return None
        path = f"{OWN}/still/{page.path}"
        markup = Document(
            page.url,
            without_scripts(self._archive.document(still).decode()[1]).encode(),
            "text/html; charset=utf-8",
        )
        self._folder.write(
            path, [PageRewriter(self._targets).rewrite(page._replace(path=path), markup, Headers(b""))]
        )
        return quoted(path)


def _is_data(capture: Capture, document: Document) -> bool:
    """Many servers call all that they give to scripts HTML."""
    is_for_a_script = capture.variant not in (None, NAVIGATION)
    return is_for_a_script and not document.content.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"<")


def _listing_as_a_page(listing: Document) -> Document:
    items = "".join(
        f'<li><a href="{html.escape(each.url)}">{html.escape(each.name)}</a>' for each in entries_of(listing)
    )
    page = f"<!doctype html><h1>{html.escape(listing.url)}</h1><ul>{items}</ul>"
    return Document(listing.url, page.encode())


def _rewrite_xml(text: str, links: Links) -> str:
    return Markup(links, is_xml=True).rewrite(_XML_DECLARATION.sub("", text))


_REWRITERS: dict[str, Callable[[str, Links], str]] = {
    "js": resources.rewrite_script,
    "mjs": resources.rewrite_script,
    "svg": _rewrite_xml,
    "xhtml": _rewrite_xml,
    "m3u8": resources.rewrite_hls,
}
