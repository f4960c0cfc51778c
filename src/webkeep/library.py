"""An archive as its curator works with it, for programs. The web library offers the same."""

import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

from webkeep.api import Crawl
from webkeep.archive.archive import Archive
from webkeep.archive.captures import Selection
from webkeep.archive.ingest.importing import ImportReport
from webkeep.archive.metadata.collections import Label
from webkeep.crawl.progress import Summary
from webkeep.curation.core import Curation
from webkeep.curation.overview import Contents, Site
from webkeep.curation.review import Review
from webkeep.curation.schedule import Turn
from webkeep.curation.watching import Watch, watch
from webkeep.frontier.traps import Ruling, Traps
from webkeep.model import clock
from webkeep.model.collection import Collection, checked_settings
from webkeep.model.errors import UsageError
from webkeep.model.textfile import read_text
from webkeep.model.verification import Verification
from webkeep.restrictions.aclj import read_aclj
from webkeep.restrictions.publishing import Publication
from webkeep.restrictions.rules import AccessRule, Event
from webkeep.warc.digests import Algorithm

if TYPE_CHECKING:
    from webkeep.export.choice import ExportReport


class Library:
    """A crawl is named as `status` names it, or as it was labelled. None means the latest."""

    def __init__(
        self, path: str | os.PathLike[str], *, create: bool = False, passphrase: str | None = None
    ) -> None:
        self.archive = Archive(path, create=create, passphrase=passphrase)
        self._curation = Curation(self.archive)
        self._collections = self._curation.collections

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._curation.close()
        self.archive.close()

    def sites(self) -> list[Site]:
        """The latest captured first."""
        self._curation.pages.update()
        return self._curation.overview.sites(self._curation.pages.sites())

    def collections(self) -> list[Collection]:
        return self._collections.all()

    def collection(self, name: str) -> Collection:
        return self._collections.named(name)

    def contents(self, collection: str) -> Contents:
        self._curation.pages.update()
        return self._curation.overview.contents_of(self.collection(collection))

    def labels(self, collection: str | None = None) -> list[Label]:
        return self._collections.labels(collection and self.collection(collection).name)

    def save(self, collection: Collection) -> Collection:
        """One without a name is new. Returns it with its name."""
        return self._collections.save(collection)

    def remove(self, collection: str) -> None:
        """Its captures stay."""
        self._collections.remove(collection)

    def label(self, crawl: str | None, *, collection: str | None = None, title: str | None = None) -> Label:
        """What is not given stays as it was. An empty `collection` takes it out of any."""
        label = self._collections.label_of(self.source_of(crawl))
        self._curation.relabel(
            label.source,
            label.collection if collection is None else collection,
            label.title if title is None else title,
        )
        return self._collections.label_of(label.source)

    def crawl(
        self,
        collection: str,
        *,
        title: str = "",
        only_if_due: bool = False,
        on_notice: Callable[[str], None] = lambda _: None,
    ) -> list[Summary]:
        """Crawls its seed lists one after another."""
        return [
            Crawl(
                turn.seed_list.urls,
                self.archive.address,
                checked_settings(turn.seed_list.settings),
                fresh=not turn.resumes,
                collection=self.collection(collection).name,
                title=title,
                on_notice=on_notice,
            ).run()
            for turn in self.turns(collection, only_if_due=only_if_due)
        ]

    def turns(self, collection: str, *, only_if_due: bool = False) -> list[Turn]:
        """Its seed lists, each with when it is to be crawled next."""
        found = self.collection(collection)
        if not found.seed_lists:
            raise UsageError(f"The collection '{found.title}' has no seeds yet.")
        if only_if_due and not found.every:
            raise UsageError(
                f"The collection '{found.title}' has no schedule, so it is never due."
                f" Give it one with 'webkeep collection edit {found.name} --every 7d'."
            )
        turns = self._curation.turns_of(found)
        return [each for each in turns if not only_if_due or each.due <= clock.now()]

    def import_files(
        self,
        paths: Iterable[str | os.PathLike[str]],
        collection: str | None = None,
        *,
        unverified: bool = False,
    ) -> list[ImportReport]:
        """`unverified` takes the records of a WACZ file whose signature does not hold."""
        from webkeep.curation.deposits import import_packages

        reports: list[ImportReport] = []
        import_packages(self._curation, list(map(Path, paths)), reports.append, collection, unverified)
        return reports

    def watch(self, crawl: str | None = None) -> Watch:
        return watch(self.archive, self._curation.crawl_named(crawl))

    def block(self, pattern: str) -> None:
        """A running crawl heeds it at once."""
        Traps(self.archive.catalog).rule(pattern, Ruling.BLOCKED)

    def allow(self, pattern: str, most: int | None = None) -> int:
        """`most` is how many of its pages one run may fetch. Returns how many URLs that frees."""
        return Traps(self.archive.catalog).rule(pattern, Ruling.ALLOWED, most)

    def undo(self, pattern: str) -> None:
        Traps(self.archive.catalog).undo(pattern)

    def check(self, crawl: str | None = None, *, patch: bool = False) -> Verification:
        from webkeep.verify.job import verify

        return verify(self.archive.address, crawl=self.source_of(crawl), patch=patch)

    def review(self, crawl: str | None = None) -> Review:
        self._curation.pages.update()
        return self._curation.review_of(self.source_of(crawl))

    def export(
        self,
        file: str | os.PathLike[str],
        selection: Selection | None = None,
        *,
        force: bool = False,
        sign: bool | str | os.PathLike[str] = False,
        digest: Algorithm = "sha256",
        with_blocked: bool = False,
        with_private: bool = False,
    ) -> "ExportReport":
        """The name's end chooses WACZ, `.gz` or plain WARC. `sign` may name a key's file."""
        from webkeep.curation.deposits import ExportSettings, export
        from webkeep.export.choice import OnlyPrivateError
        from webkeep.export.destination import new_file
        from webkeep.export.signatures import signing_key

        path = Path(file)
        key = signing_key(None if sign is True else Path(sign)) if sign else None
        kind = "wacz" if path.suffix.lower() == ".wacz" else "warc"
        settings = ExportSettings(kind, key, digest, with_blocked, with_private)
        try:
            with new_file(path, force) as output:
                return export(self._curation, selection or Selection(), output, path, settings, warnings.warn)
        except OnlyPrivateError as error:
            raise UsageError(f"{error} To export it, pass with_private=True.") from None

    def publish(self, collection: str, *, signed_in: Sequence[str] = (), by: str = "") -> list[str]:
        """Returns what stays private: recordings, and the signed-in crawls that `signed_in` leaves out."""
        publications, name = self._curation.publications, self.collection(collection).name
        publications.publish(name, list(map(self.source_of, signed_in)), by)
        return publications.held_back(name)

    def withdraw(self, collection: str, *, by: str = "") -> None:
        self._curation.publications.withdraw(collection, by)

    def publication(self, collection: str) -> Publication:
        return self._curation.publications.of(self.collection(collection).name)

    def add_rule(self, rule: AccessRule) -> AccessRule:
        """Returns it with its id, and with the files that only its pages use."""
        return self._curation.restrictions.add(rule)

    def lift_rule(self, rule_id: str, by: str = "", note: str = "") -> AccessRule:
        return self._curation.rules.lift(rule_id, by, note)

    def rules(self) -> list[AccessRule]:
        """The access rules that are in force."""
        return self._curation.rules.in_force()

    def audit_trail(self) -> list[Event]:
        return self._curation.rules.trail()

    def related_urls(self) -> dict[AccessRule, list[str]]:
        return self._curation.restrictions.related_by_rule()

    def count_withheld(self, rule: AccessRule) -> int:
        return self._curation.restrictions.count_withheld(rule)

    def import_rules(self, file: str | os.PathLike[str], by: str = "") -> tuple[list[AccessRule], list[str]]:
        """Reads pywb's .aclj. Returns the rules, and a note for each line that it skipped."""
        text = read_text(Path(file))
        try:
            rules, passed_over = read_aclj(text, by)
        except UsageError as error:
            raise UsageError(f"No rule was imported from {file}. {error}") from None
        return self._curation.rules.add(rules), passed_over

    def export_rules(self, file: str | os.PathLike[str], *, force: bool = False) -> list[str]:
        """Writes pywb's .aclj. Returns notes on the dates that pywb cannot express."""
        from webkeep.export.destination import new_file

        text, notes = self._curation.restrictions.as_aclj()
        with new_file(Path(file), force) as output:
            output.write(text.encode())
        return notes

    def source_of(self, crawl: str | None) -> str:
        """Resolves a crawl's name or title. It also finds imports, and crawls that lost their history."""
        self._curation.pages.update()
        titled = (
            each.source for each in self.labels() if crawl and each.title.casefold() == crawl.casefold()
        )
        held = (each for each in (crawl, *titled) if each and self._curation.pages.holdings([each]))
        return next(held, None) or self._curation.crawl_named(crawl).name
