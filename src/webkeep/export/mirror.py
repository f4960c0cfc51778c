"""Writes an archive as plain files that any web server can host."""

import html
import re
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from webkeep.archive.archive import Archive
from webkeep.archive.captures import ALL_CAPTURES, key_starts_with, subject_of
from webkeep.export import resources
from webkeep.export.destination import writing
from webkeep.export.links import MISSING, Links, Targets
from webkeep.export.markup import Markup
from webkeep.export.names import INDEX
from webkeep.export.page import PageRewriter
from webkeep.export.plan import Plan, Planned
from webkeep.export.runtime import STATIC, write_runtime
from webkeep.export.search import write_search
from webkeep.export.servers import PATHS, ServerName, server_config
from webkeep.export.snapshot import Snapshot, start_page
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
from webkeep.model.links import Kind
from webkeep.replay.answer import answer_for_a_page
from webkeep.replay.videos import VIDEOS, player_page, videos_of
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


def export_mirror(archive: Archive, destination: Path, settings: MirrorSettings) -> MirrorReport:
    snapshot = Snapshot(archive, clock.period(settings.at) if settings.at else None, settings.device)
    with writing(destination):
        check_destination(destination, archive.address, settings.force)
        with (
            closing(Plan(snapshot, start_page(archive, settings.start, snapshot))) as plan,
            replacing(destination) as draft,
        ):
            return _Mirror(Targets(plan, settings.sealed), draft, settings).write()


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
        self._players = {
            subject_of(each.url) for each in self._archive.select(ALL_CAPTURES.where(key_starts_with(VIDEOS)))
        }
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
        if not plan.has_file(INDEX):
            folder.write(INDEX, [self._redirect(INDEX, plan.start)])
        folder.write(MISSING, [(STATIC / "missing.html").read_bytes()])
        if server:
            folder.write(PATHS[server], server_config(server, self._targets, report.problems.append))
        report.disabled_forms, report.has_search = self._pages.disabled_forms, self._pages.has_server_search
        if self._pages.needs_runtime:
            write_runtime(self._targets, folder)
        if report.has_search:
            write_search(plan, folder, folder.scratch)
        return report

    def _content(self, file: Planned) -> Iterable[bytes]:
        capture, archive = file.capture, self._archive
        if capture.location:
            return [self._redirect(file.path, capture.location)]
        if capture.truncated:
            self._report.problems.append(f"{file.url} was not captured whole ({capture.truncated}).")
        headers = Headers(archive.head(capture))
        if file.url in self._players and (
            videos := videos_of(archive, file.url, (capture.time,) * 2, capture.snapshot)
        ):
            return [self._pages.rewrite(file, Document(file.url, player_page(videos).encode()), "")]
        if is_playlist(file.url, capture.media_type):
            chunks = iter(answer_for_a_page(archive, capture, "").body)
        else:
            chunks = coding.decode_leniently(archive.payload(capture), headers)
        if not _REWRITTEN(file.path) or capture.method != "GET":
            return chunks
        content, _ = coding.read_up_to(chunks, MAX_DOCUMENT)
        why = "it is too large"
        if len(content) <= MAX_DOCUMENT:
            document = Document(file.url, content, headers.get("content-type"))
            try:
                return [self._rewritten(file, document, headers)]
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
            return self._pages.rewrite(file, document, headers.get("refresh"))
        if extension == "css":
            return resources.rewrite_sheet(css.text_of(document), links).encode(errors="replace")
        rewrite = _REWRITERS.get(extension, resources.rewrite_manifest)
        return rewrite(document.decode()[1], links).encode(errors="replace")

    def _redirect(self, path: str, url: str) -> bytes:
        target = html.escape(Links(self._targets, Resolver(url), path).to(Kind.PAGE, url))
        page = f'<!doctype html><meta charset="utf-8"><meta http-equiv="refresh" content="0; url={target}">'
        return f'{page}<title>Moved</title><p>This page is <a href="{target}">here</a>.\n'.encode()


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
