"""All that curating needs of one open archive."""

from webkeep.archive.archive import Archive
from webkeep.archive.metadata.collections import Collections
from webkeep.archive.metadata.notes import Notes
from webkeep.archive.views.pages import Pages
from webkeep.curation.overview import Overview
from webkeep.curation.review import Review
from webkeep.curation.schedule import Turn, turns_of
from webkeep.frontier.history import CrawlRecord
from webkeep.model.collection import Collection
from webkeep.model.errors import UsageError
from webkeep.restrictions.publishing import Publications
from webkeep.restrictions.readable import Restrictions
from webkeep.restrictions.rules import Rules
from webkeep.status import current_crawls


class Curation:
    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.notes = Notes(archive)
        self.pages = Pages(archive)
        self.collections = Collections(self.notes)
        self.rules, self.publications = Rules(self.notes), Publications(self.notes)
        self.restrictions = Restrictions(self.notes)
        self.overview = Overview(archive, self.pages, self.collections)

    def close(self) -> None:
        self.notes.close()

    def crawl_named(self, name: str | None) -> CrawlRecord:
        """By its name or its title. None means the latest."""
        crawls = current_crawls(self.archive)[::-1]
        found = next((each for each in crawls if name in (None, each.name)), None)
        if found is None and name:
            titled = {
                each.source for each in self.collections.labels() if each.title.casefold() == name.casefold()
            }
            found = next((each for each in crawls if each.name in titled), None)
        if found is None:
            raise UsageError(
                f"There is no crawl '{name}'. List them with 'webkeep status'."
                if name
                else "The archive has no crawl."
            )
        return found

    def find_crawl(self, name: str) -> CrawlRecord | None:
        return next((each for each in current_crawls(self.archive) if each.name == name), None)

    def collection_of(self, source: str) -> Collection | None:
        return self.collections.find(self.collections.label_of(source).collection or "")

    def review_of(self, source: str) -> Review:
        return Review(self.notes, self.pages, source)

    def relabel(self, source: str, collection: str | None, title: str) -> None:
        label = self.collections.label_of(source)
        if crawl := self.find_crawl(source):
            label = label._replace(seeds=crawl.seeds, begun=label.begun or crawl.started)
        name = self.collections.named(collection).name if collection else None
        self.collections.label(label._replace(collection=name, title=title))

    def turns_of(self, collection: Collection) -> list[Turn]:
        labels, crawls = self.collections.labels(collection.name), current_crawls(self.archive)
        return list(turns_of(collection, labels, crawls, self.archive.masked_forms))
