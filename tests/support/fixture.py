"""Makes the archives that later versions must open: `cd tests && python -m support.fixture`.

Run it once for each new format. The folders of earlier formats are never made again.
"""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from webkeep import AccessRule, Collection, Crawl, Library, Settings
from webkeep.archive.metadata.pins import pin
from webkeep.archive.metadata.visits import Visit
from webkeep.archive.secrets.encrypting import encrypt
from webkeep.archive.writer import Writer
from webkeep.db.schema import FORMAT
from webkeep.model import clock
from webkeep.warc.records import PRIVATE

from support.proxy import Proxy
from support.site import Reply, Site, by_extension, links, prose, scripted

FIXTURES = Path(__file__).parents[1] / "fixtures"
PASSPHRASE = "ebb and flow"
HARBOUR, LOGBOOK = "http://harbour.test/", "http://logbook.test/"
TIDES = "<title>Tides</title><p>The neap tide comes on Tuesday."
FRAGMENT = "<p>Only the table"
PHONE_HOME = '<title>Harbour</title><meta name=viewport content="width=device-width"><p>For phones'
_HOME = scripted(
    "fetch('/tides', { headers: { 'HX-Request': 'true' } }); get('weather').then(() => $('p').textContent = ['Cormo', 'rants'].join(''))",
    "<p></p>" + links("tides", "tides-copy", "gone", "http://elsewhere.test/"),
)


def harbour():
    return {
        "/": lambda hit: PHONE_HOME if "Mobi" in hit.headers["User-Agent"] else _HOME,
        "/tides": lambda hit: Reply(FRAGMENT if hit.headers["HX-Request"] else TIDES),
        "/tides-copy": Reply(TIDES),
        "/weather.json": by_extension,
    }


def logbook():
    return {"/": links("1"), "/1": prose(1) + links("2"), "/2": prose(2)}


def crawl_logbook(archive, proxy, **limits):
    settings = Settings(proxy=proxy.address, browser="never", mobile="never", sitemaps=False, **limits)
    return Crawl(LOGBOOK, archive, settings).run()


def make(archive):
    proxy = Proxy({"harbour.test": Site(harbour()), "logbook.test": Site(logbook())})
    assert Crawl(HARBOUR, archive, Settings(proxy=proxy.address, sitemaps=False)).run().is_complete
    assert not crawl_logbook(archive, proxy, max_pages=1).is_complete
    with Library(archive) as library:
        library.save(Collection(title="The harbour", rights="CC0"))
        library.label(library.archive.find(HARBOUR).crawl, collection="the-harbour")
        library.publish("the-harbour")
        library.add_rule(AccessRule(HARBOUR + "gone", "Withdrawn"))
        pin(library.archive, [HARBOUR + "tides"])
        with closing(Writer(library.archive, "record-20270101000000", PRIVATE)) as writer:
            writer.store([Visit(HARBOUR + "tides", clock.now(), "Tides").as_record()])
    with closing(sqlite3.connect(archive / "catalog.sqlite")) as catalog:  # Each empty table takes a page.
        catalog.executescript(
            "PRAGMA journal_mode=DELETE; PRAGMA page_size=1024; VACUUM; PRAGMA journal_mode=WAL"
        )


def keep(archive, destination):
    shutil.copytree(archive, destination, ignore=shutil.ignore_patterns("tmp", "locks", "views"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        made = Path(scratch, "archive")
        make(made)
        keep(made, FIXTURES / f"format-{FORMAT}" / "plain")
        encrypt(made, PASSPHRASE)
        keep(made, FIXTURES / f"format-{FORMAT}" / "encrypted")
