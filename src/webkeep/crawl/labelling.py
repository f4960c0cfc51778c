"""Puts a crawl that is beginning into its collection, under the name that it was given."""

from collections.abc import Mapping
from contextlib import closing
from typing import NamedTuple

from webkeep.archive.archive import Archive
from webkeep.archive.metadata.collections import Collections
from webkeep.archive.metadata.notes import Notes
from webkeep.frontier.history import CrawlRecord, History
from webkeep.model import clock
from webkeep.model.settings import Settings
from webkeep.warc.records import PRIVATE


class Labelling(NamedTuple):
    """A crawl that is resumed keeps what is not given."""

    collection: str | None = None
    title: str = ""

    def checked(self, archive: Archive) -> "Labelling":
        """Raises UsageError, so that no crawl is begun for a collection that does not exist."""
        return self._replace(
            collection=self.collection and Collections(Notes(archive)).named(self.collection).name
        )

    def apply(self, archive: Archive, crawl: CrawlRecord) -> None:
        with closing(Notes(archive)) as notes:
            label = (collections := Collections(notes)).label_of(crawl.name)
            label = label._replace(
                collection=self.collection or label.collection, title=self.title or label.title
            )
            if label.collection or label.title:
                collections.label(label._replace(seeds=crawl.seeds, begun=clock.now()))


def for_warcinfo(archive: Archive, crawl: str, settings: Settings) -> Mapping[str, str | None]:
    has_credentials = any(
        each.name == crawl and each.may_have_credentials for each in History(archive.catalog).crawls()
    )
    about = settings.for_warcinfo() | Collections(Notes(archive)).for_warcinfo(crawl)
    return about | (PRIVATE if has_credentials else {})
