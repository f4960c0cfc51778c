"""Exports that carry what is known of their crawls, and imports that restore it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from webkeep.archive.captures import PATCH, Selection
from webkeep.archive.ingest.importing import ImportReport, importing
from webkeep.crawl.late_secrets import mask_leftovers
from webkeep.curation import provenance
from webkeep.curation.core import Curation
from webkeep.export.choice import Choice, ExportReport
from webkeep.export.manifest import Checked, check_package
from webkeep.export.wacz import write_wacz
from webkeep.export.warc import WarcWriter
from webkeep.model.collection import Collection
from webkeep.model.errors import UsageError
from webkeep.model.json_input import parse_json
from webkeep.restrictions.privacy import Privacy, private_sources
from webkeep.restrictions.readable import Readable
from webkeep.warc.digests import Algorithm
from webkeep.warc.packages import ZIP_ERRORS, Package, is_a_package

if TYPE_CHECKING:
    from webkeep.export.signatures import Key

_LONGEST_LOG_LINE = 1 << 20


@dataclass(frozen=True)
class ExportSettings:
    kind: str = "wacz"
    """Or `warc`."""
    key: "Key | None" = None
    """With which to sign a WACZ file."""
    algorithm: Algorithm = "sha256"
    with_blocked: bool = False
    with_private: bool | None = False
    """With None, private sources are included only if nothing public is selected. A named crawl always is."""

    def __post_init__(self) -> None:
        if self.key and self.kind != "wacz":
            raise UsageError("Only a WACZ file can be signed.")


def export(
    curation: Curation,
    selection: Selection,
    file: BinaryIO,
    path: Path,
    settings: ExportSettings,
    warn: Callable[[str], None],
) -> ExportReport:
    """A WARC file is compressed if its name ends in `.gz`. A draft may lie beside `path`."""
    archive = curation.archive
    mask_leftovers(archive, warn)
    collection: Collection | None
    if selection.collection:
        collection = curation.collections.named(selection.collection)
        selection = replace(selection, collection=collection.name)
    else:
        collection = curation.collection_of(selection.crawl or "")
    readable = Readable(archive) if settings.with_blocked else curation.restrictions.readable()
    hidden = _kept_private(curation, readable, selection, settings.with_private)
    readable = readable.without_sources(hidden)
    with closing(Choice(archive, readable, selection, settings.kind == "wacz", hidden)) as choice:
        writer = WarcWriter(archive, choice, settings.algorithm)
        if settings.kind == "warc":
            about = collection.for_warcinfo() if collection else {}
            writer.write(file, path.name, about, is_gzip=path.suffix.lower() == ".gz")
            return choice.report
        # A log names all that its crawl met, so it goes only with the whole of that crawl.
        has_logs = replace(selection, crawl=None, collection=None) == Selection()
        described, logs = provenance.describe(curation, readable, collection, choice.sources, has_logs)
        for crawl in described["crawls"] if choice.report.withheld or not has_logs else ():
            crawl["verdict"] += " That verdict is for the whole crawl, and this file has only part of it."
        write_wacz(readable, choice, writer, file, path, collection, described, logs, settings.key)
        return choice.report


def _kept_private(
    curation: Curation, readable: Readable, selection: Selection, with_private: bool | None
) -> set[str]:
    """The sources that an export leaves out."""
    if with_private or not (private := private_sources(curation.archive)):
        return set()
    if selection.crawl:  # An imported crawl has its own name, but its source is the import.
        return private.keys() - {selection.crawl, *(each.source for each in readable.captures(selection))}
    if selection.collection and curation.publications.of(selection.collection).is_published:
        return curation.publications.kept_private(selection.collection)
    most = Privacy.PUBLIC
    if with_private is None:
        # A crawl that was refused, or a patch, is no copy of a site.
        found = (
            private.get(each.source, Privacy.PUBLIC)
            for each in readable.captures(selection)
            if each.status == 200 and not (each.source.startswith(PATCH) or each.url.endswith("/robots.txt"))
        )
        most = min(found, default=most)
    return {source for source, privacy in private.items() if privacy > most}


def import_packages(
    curation: Curation,
    paths: list[Path],
    on_file: Callable[[ImportReport], None],
    collection: str | None = None,
    unverified: bool = False,
) -> int:
    """Returns the number of revisit records in the archive whose originals it lacks.

    A WACZ file whose signature does not hold is refused, unless `unverified` is set.
    """
    collection = collection and curation.collections.named(collection).name
    with importing(curation.archive, collection) as import_file:
        for path in paths:
            with _checked(path) as (package, checked):
                if checked.is_signed and checked.problems and not unverified:
                    refusal = "nothing was imported. To import it anyway, pass --unverified"
                    on_file(ImportReport(str(path), problems=[*checked.problems, refusal]))
                    continue
                report = import_file(path)
                report.signer, report.problems = checked.signer, checked.problems + report.problems
                if package and report.names and not checked.problems and "webkeep" in checked.manifest:
                    _restore(curation, package, checked.manifest["webkeep"], report, collection)
                on_file(report)
    return curation.archive.unresolved_revisits()


@contextmanager
def _checked(path: Path) -> Iterator[tuple[Package | None, Checked]]:
    with ExitStack() as stack:
        checked, package = Checked(), None
        with suppress(OSError, *ZIP_ERRORS):  # The import itself says what is wrong with such a file.
            if is_a_package(path):
                checked = check_package(package := stack.enter_context(Package(path)))
        yield package, checked


def _restore(
    curation: Curation, package: Package, described: Any, report: ImportReport, collection: str | None
) -> None:
    def log_of(path: str) -> Iterator[Any]:
        with package.open(path) as member:
            yield from map(parse_json, iter(lambda: member.readline(_LONGEST_LOG_LINE), b""))

    try:
        report.collection = provenance.restore(curation, described, log_of, report, collection)
    except (UsageError, ValueError, TypeError, LookupError, AttributeError, OverflowError, *ZIP_ERRORS):
        report.problems.append("its description of its collection and crawls is damaged")
