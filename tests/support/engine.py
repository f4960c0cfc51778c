"""The engine's parts on a real store, for tests that use them one at a time."""

from contextlib import ExitStack, closing

from webkeep import Archive, Settings
from webkeep.archive.packing import pack
from webkeep.archive.writer import Writer
from webkeep.crawl.admission import Admission
from webkeep.crawl.candidates import Candidates
from webkeep.crawl.disposition import Disposition
from webkeep.crawl.events import Events
from webkeep.crawl.inputs.seeds import Seeds
from webkeep.crawl.inputs.sign_in import SignIn
from webkeep.crawl.messages import Fetched, Parsed
from webkeep.crawl.quota import LocalQuota
from webkeep.crawl.state.facts import CrawlState
from webkeep.crawl.stores import Stores
from webkeep.crawl.traps.detector import TrapDetector
from webkeep.fetch.client import Client
from webkeep.fetch.host import Hosts
from webkeep.frontier.entry import Candidate, Discovery, Entry
from webkeep.frontier.history import History
from webkeep.frontier.sqlite import SqliteStore
from webkeep.frontier.store import Batch
from webkeep.frontier.traps import Traps
from webkeep.model import clock
from webkeep.model.exchange import Exchange, Result
from webkeep.model.headers import Headers
from webkeep.model.links import Findings, Kind
from webkeep.policy.scope import Scope

SITE = "http://site.test/"


def link(path, kind=Kind.PAGE, refusal=None, **discovery):
    url = path if "://" in path else SITE + path
    return Candidate(url, Discovery(kind, **{"depth": 1, "via": SITE, "hops": "L", **discovery}), refusal)


def packed(url, body=b"text", status=200):
    head = b"HTTP/1.1 %d \r\nContent-Type: text/html\r\n\r\n" % status
    exchange = Exchange(url, clock.now(), b"GET / HTTP/1.1\r\n\r\n", head, status, body)
    return exchange, pack(exchange, Headers(head), "text/html", None, False)


def answered(entry, status=200, **found):
    exchange, records = packed(entry.url, entry.url.encode(), status)
    fetched = Fetched(entry, Result(exchange), ended=exchange.time + 25_000)
    return Parsed(fetched, Findings(**found), records, "text/html", records.description.digest)


class Parts(ExitStack):
    """It must be made while an event loop is running."""

    def __init__(self, path, **options):
        super().__init__()
        self.settings = settings = Settings(**{"max_rate": 0, "sitemaps": False, **options})
        self.seeds, self.events, self.notices = Seeds([SITE], settings.headers), Events(), []
        self.archive = archive = self.enter_context(Archive(path, create=True))
        crawl, _ = History(archive.catalog).begin("identity", [SITE], None, fresh=True)
        writer = self.enter_context(closing(Writer(archive, crawl.name, {})))
        self.store = SqliteStore(archive.catalog, crawl.id, settings.depth is not None, writer)
        self.traps, self.quota = TrapDetector(Traps(archive.catalog), crawl.id), LocalQuota(settings)
        scope, hosts = Scope([SITE], settings), Hosts(settings)
        self.stores = Stores(
            archive, crawl, self.store, writer.spool, scope, self.traps, self.quota, hosts, True
        )
        self.client = Client(settings, self.seeds.credentials, writer.spool)
        sign_in = SignIn(settings, self.seeds, archive.folder.make_mask_key)
        self.state = state = CrawlState(settings, scope, sign_in, self.client, hosts, self.events)
        self.admission = Admission(state, self.traps)
        self.candidates = Candidates(
            settings, state, self.admission, self.traps, lambda _: [], self.notices.append
        )
        self.disposition = Disposition(
            settings, self.seeds, self.stores, state, self.admission, self.candidates, False
        )

    def add(self, *candidates):
        return self.store.commit(Batch(candidates=candidates)).queued

    def started(self, candidate) -> Entry:
        return self.store.start(self.store.claim_url(candidate)[0])
