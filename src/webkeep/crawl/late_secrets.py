"""Masks the credentials that a crawl stored before it knew them for such, even after it was killed."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from time import monotonic

from sqlalchemy import Connection, select, update

from webkeep.archive.archive import Archive
from webkeep.archive.secrets.remasking import of_text, remask
from webkeep.archive.secrets.traces import Trace, TracedSecrets, store_traces, stored_traces, traces_of
from webkeep.crawl.identity import lock_name
from webkeep.db.schema import crawls, entries, renders
from webkeep.frontier.entry import PENDING, State, fingerprint_of
from webkeep.frontier.history import CrawlRecord, CrawlStatus, History
from webkeep.model.errors import ArchiveError
from webkeep.policy.masking import SecretKind, Secrets

_PAUSE_PER_SAVING_TIME = 20


class LateSecrets:
    """Of one run. Files can be rewritten only once it has ended, so until then it leaves traces of them."""

    def __init__(self, archive: Archive, crawl: CrawlRecord) -> None:
        self._archive = archive
        self._crawl = crawl
        self._secrets: Secrets | None = None
        self._traces: set[Trace] = set()
        self._saved = 0
        self._saving_due = 0.0

    def add(self, tokens: Iterable[str]) -> None:
        for token in tokens:
            key = self._archive.folder.mask_key() or b""
            self._secrets = self._secrets or Secrets(key)
            self._secrets.add(SecretKind.TOKEN, token)
            self._traces |= traces_of([token], key)

    def save(self, at_once: bool = False) -> None:
        """Some sites renew a token with every answer, so it takes only a share of the time."""
        if len(self._traces) > self._saved and (at_once or monotonic() > self._saving_due):
            began = monotonic()
            store_traces(self._archive.folder, self._crawl.name, self._traces)
            self._saved = len(self._traces)
            self._saving_due = began + (monotonic() - began) * _PAUSE_PER_SAVING_TIME

    def mask(self) -> None:
        """What fails here is left to `mask_leftovers`, which says so."""
        with suppress(ArchiveError):
            if self._secrets:
                _mask(self._archive, self._crawl, self._secrets, self._traces)


def mask_leftovers(archive: Archive, notify: Callable[[str], None]) -> None:
    """Those of crawls that were killed, or that ended while something else was writing."""
    stored, folder = stored_traces(archive.folder), archive.folder
    for crawl in History(archive.catalog).crawls() if stored else ():
        is_at_work = crawl.state is CrawlStatus.RUNNING and (
            archive.address.is_database or folder.is_locked(lock_name(crawl.identity))
        )
        if not (traces := stored.get(crawl.name)) or is_at_work:
            continue
        try:
            _mask(archive, crawl, TracedSecrets(folder.mask_key() or b"", traces), traces)
        except ArchiveError as error:
            notify(
                f"Crawl {crawl.name} may have stored a credential before recognising it, and that cannot be "
                f"masked now. {error} The next crawl or export tries again."
            )


def _mask(archive: Archive, crawl: CrawlRecord, secrets: Secrets, traces: set[Trace]) -> None:
    settled = [state for state in State if state not in PENDING]
    listed = (each.url for each in History(archive.catalog).problems(crawl, settled))
    named = [url for url in (*crawl.seeds, *listed) if secrets.is_in(url.encode())]
    mask = partial(of_text, secrets.out_of_text)
    remask(archive, crawl.name, lambda _: secrets, named, partial(_mask_its_rows, crawl, mask))
    store_traces(archive.folder, crawl.name, traces, are_masked=True)


def _mask_its_rows(crawl: CrawlRecord, mask: Callable[[str], str], connection: Connection) -> None:
    """Unmasked rows would be dropped like those of purged pages. A pending URL is kept, to be fetched."""
    connection.execute(update(crawls).where(crawls.c.id == crawl.id).values(seeds=[*map(mask, crawl.seeds)]))
    for table, names in ((entries, ("url", "via", "redirects", "detail", "variant")), (renders, ("url",))):
        c = table.c
        mine = c.crawl_id == crawl.id
        query = select(c.id, c.state, c.device, *(c[name] for name in names)).where(mine)
        for number, state, device, *texts in connection.execute(query).all():
            before = dict(zip(names, texts, strict=True))
            after = {name: text and mask(text) for name, text in before.items()}
            if state in PENDING:
                after["url"] = before["url"]
            if after == before:
                continue
            if after["url"] != before["url"] and state != State.SENT:
                after["fingerprint"] = key = fingerprint_of(after["url"], device, after.get("variant"))
                if connection.scalar(select(c.id).where(mine, c.fingerprint == key)):
                    continue
            connection.execute(update(table).where(c.id == number).values(after))
