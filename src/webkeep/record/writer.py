"""Writes a recording, without needless copies. It blocks, so it runs in a thread of its own."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from webkeep.archive.archive import Archive
from webkeep.archive.captures import Capture
from webkeep.archive.description import Asked
from webkeep.archive.metadata.listings import listed_parts, listing_of, with_digest
from webkeep.archive.metadata.visits import VISIT, Visit
from webkeep.archive.packing import Packed, pack_resource, pack_unsearched, seen_again
from webkeep.archive.recoding import as_archived
from webkeep.archive.recordings import RECORDING
from webkeep.archive.secrets.remasking import remask
from webkeep.archive.storage import swap
from webkeep.archive.writer import Writer
from webkeep.browser.records import thumbnail_of
from webkeep.extract.document import clean_title
from webkeep.model import clock
from webkeep.model.conversations import Conversation, as_json
from webkeep.model.errors import ArchiveError, QuotaError
from webkeep.model.exchange import Exchange, discard
from webkeep.model.headers import Headers
from webkeep.policy import variants
from webkeep.purge.job import make_room
from webkeep.record.privacy import Privacy
from webkeep.record.viewing import Viewing
from webkeep.replay.matcher import Matcher, Wanted
from webkeep.replay.sockets import SOCKETS
from webkeep.warc.records import PRIVATE

_FILE_SIZE = 64_000_000
"""Small, since a purge writes whole files anew."""
_STILL_IN_USE = 20 * clock.SECOND
_MOST_ANSWERS = 2000


class RecordingWriter:
    def __init__(self, archive: Archive, privacy: Privacy, notify: Callable[[str], None]) -> None:
        self._archive, self._privacy, self._notify = archive, privacy, notify
        self._matcher = Matcher(archive)
        self._form_answers = _FormAnswers(archive)
        self._name = RECORDING + clock.stamp(clock.now())
        self._writer = Writer(archive, self._name, PRIVATE, _FILE_SIZE, gives_way=True)
        self._in_use: dict[str, int] = {}
        self._pages: dict[str, int] = {}
        """When it stored each page. One that the archive then lacks has been purged."""
        self.spool = self._writer.spool

    def close(self) -> None:
        self._writer.close()
        if problem := self._mask_late_secrets():
            self._notify(
                f"A credential was recognised late, and could not be masked in earlier records. {problem}"
            )

    def keep_exchanges(self, exchanges: Sequence[Exchange]) -> None:
        """One that is as the archive has it leaves no record."""
        masked: list[Exchange] = []
        try:
            for exchange in exchanges:
                self._privacy.note_secrets_of(exchange)
            self._mask_late_secrets()
            scrubbed = map(self._privacy.masked, exchanges)
            masked = [as_archived(self._archive, each, self._earlier(each)) for each in scrubbed]
            self._note_use(each.url for each in masked)
            self._store(lambda: self._new_among(masked))
            for each in exchanges:
                if "html" in Headers(each.response_head).get("content-type") and self.capture_of(each.url):
                    self._pages[each.url] = clock.now()
        finally:
            for exchange in (*exchanges, *masked):
                discard(exchange.body)

    def _mask_late_secrets(self) -> ArchiveError | None:
        """If a crawl is in the way, it is tried again with the next batch."""
        if self._privacy.has_stored_a_secret:
            try:
                with self._archive.folder.alone():
                    remask(self._archive, self._name, self._privacy.secrets_for)
            except ArchiveError as error:
                return error
            self._privacy.has_stored_a_secret = False
        return None

    def _new_among(self, exchanges: Sequence[Exchange]) -> list[Packed]:
        batch: dict[object, Packed] = {}
        for exchange in exchanges:
            packed = pack_unsearched(exchange, keep_secrets=False)
            self._form_answers.note(exchange, packed.description.digest)
            key = (exchange.url, packed.asked, packed.description.digest, exchange.status)
            if key in batch or self._is_archived(exchange, packed):
                discard(packed.response)
            else:
                batch[key] = packed
        return list(batch.values())

    def lacking(self, parts: Iterable[str]) -> list[str]:
        return [url for url in parts if not self.capture_of(url)]

    def capture_of(self, url: str) -> Capture | None:
        return self._matcher.find(Wanted(self._privacy.masked_url(url)))

    def keep_visit(self, viewing: Viewing, parts: Collection[str]) -> None:
        """If the URL is known, and its HTML and its parts are the same, the visit is all that is added."""
        self._note_use(map(self._privacy.masked_url, parts))
        with self._archive.folder.writing(), self._archive.folder.turn():
            swap.finish(self._archive.folder, self._archive.catalog)
            self.notice_purges([viewing])
            if not viewing.is_purged:
                self._store(lambda: self._records_of(viewing, parts))
                if self._has_visit(url := self._privacy.masked_url(viewing.url), viewing.time):
                    viewing.stored_as = url
                    self._pages.setdefault(viewing.url, viewing.time)

    def keep_conversation(self, viewing: Viewing, conversation: Conversation) -> None:
        self.notice_purges([viewing])
        if conversation.messages and viewing.stored_as and not viewing.is_purged:
            content = as_json([self._privacy.masked_conversation(conversation, viewing.url)])
            self._mask_late_secrets()
            url = SOCKETS + self._privacy.masked_url(viewing.url)
            self._store(lambda: [pack_resource(url, conversation.time, "application/json", content)])

    def notice_purges(self, viewings: Iterable[Viewing]) -> None:
        for viewing in viewings:
            if viewing.stored_as:
                # Its URL changes if a credential in it is masked later.
                names = (viewing.stored_as, self._privacy.masked_url(viewing.url))
                viewing.is_purged |= not any(self._has_visit(url, viewing.time) for url in names)
            elif self._pages.get(viewing.url, 0) > viewing.time:
                viewing.is_purged |= self._is_purged(viewing.url)

    def _has_visit(self, url: str, time: int) -> bool:
        return self._archive.captured_at(VISIT + url, time) is not None

    def _is_purged(self, url: str) -> bool:
        if url not in self._pages or self._archive.find(VISIT + self._privacy.masked_url(url)):
            return False
        return "#" in url or not self.capture_of(url)

    def _records_of(self, viewing: Viewing, parts: Iterable[str]) -> list[Packed]:
        url, batch = self._privacy.masked_url(viewing.url), list[Packed]()
        captures = {each.url: each for part in parts if (each := self.capture_of(part) or self._posted(part))}
        if viewing.posted_at:
            if not (answer := self._form_answers.shown(url.partition("#")[0], viewing.posted_at)):
                return []
            captures[answer.url] = answer
        elif (own := captures.get(url.partition("#")[0])) and own.method != "GET":
            del captures[own.url]
        page = captures.get(url.partition("#")[0])
        title = clean_title(self._privacy.masked_text(viewing.title, url)) or (page and page.title) or ""
        last = self._archive.find(f"urn:pageinfo:{url}")
        known = listed_parts(self._archive, last) if last else {}
        if not captures:  # Storing has failed, so there is no version to point to.
            return []
        if not last or any(known.get(part) != each.digest for part, each in captures.items()):
            # Each record of this visit's version is a microsecond later, so that the fullest is the latest.
            time = last.time + 1 if last and last.time >= viewing.time else viewing.time
            batch += self._as_seen_now(captures.values(), viewing.time)
            batch.append(listing_of(url, time, captures))
            viewing.version, viewing.is_new_version = time, True
        else:
            viewing.version = last.time
        if viewing.is_new_version:
            batch += self._renderings(viewing, url, title)
        source = viewing.came_from
        source = self._privacy.masked_url(source) if source and not self._is_purged(source) else None
        size = sum(each.size for each in captures.values())
        visit = Visit(url, viewing.time, title, source, viewing.seconds, viewing.version, size)
        return [*batch, visit.as_record()]

    def _earlier(self, exchange: Exchange) -> Capture | None:
        head, body = exchange.request_head, exchange.request_body
        return self._matcher.find(
            Wanted.asked(Asked.of(head, body).method, exchange.url, Headers(head), body, None, None)
        )

    def _is_archived(self, exchange: Exchange, packed: Packed) -> bool:
        prior, about = self._earlier(exchange), packed.description
        same = (about.digest, about.status, about.location)
        if prior is None or (prior.digest, prior.status, prior.location) != same:
            return False
        # The same body may have come without the headers that let another site's page read it.
        then, now = (variants.headers_of(each) for each in (prior.variant, packed.asked.variant))
        has_its_origin = now.get("origin") in (None, then.get("origin"))
        return has_its_origin and not (
            prior.variant and variants.differing(prior.variant, packed.asked.variant)
        )

    def _posted(self, url: str) -> Capture | None:
        return self._archive.latest_posted(self._privacy.masked_url(url))

    def _as_seen_now(self, parts: Iterable[Capture], time: int) -> list[Packed]:
        """Replay takes the capture nearest in time, so a new version's older parts are dated anew."""
        archive = self._archive
        older = (each for each in parts if each.time < time - clock.SECOND and each.method == "GET")
        return [seen_again(each, archive.head(each), archive.original(each), time) for each in older]

    def _renderings(self, viewing: Viewing, url: str, title: str) -> list[Packed]:
        made, time = [], viewing.version
        text = self._privacy.masked_text(viewing.text.strip(), url).encode()
        if text and text != self._archive.made_of("text", url, viewing.time):
            last = self._archive.find(f"urn:text:{url}")
            later = max(time, last.time + 1 if last else 0)
            made.append(pack_resource(f"urn:text:{url}", later, "text/plain; charset=utf-8", text, title))
        if viewing.picture and not self._archive.made_of("thumbnail", url, viewing.time):
            picture = thumbnail_of(viewing.picture)
            made.append(pack_resource(f"urn:thumbnail:{url}", time, "image/jpeg", picture))
        return made

    def _note_use(self, urls: Iterable[str]) -> None:
        now = clock.now()
        self._in_use = {url: time for url, time in self._in_use.items() if time > now - _STILL_IN_USE}
        self._in_use |= dict.fromkeys(urls, now)

    def _store(self, make: Callable[[], list[Packed]]) -> None:
        """What is to be stored depends on what is archived, so it is made anew after a purge."""
        with self._archive.folder.turn():
            while True:
                batch = make()
                try:
                    return self._writer.store(batch)
                except QuotaError as error:
                    if not (removed := make_room(self._archive, error.needed, in_use=self._in_use)):
                        raise
                    self._notify(f"Purged {removed} to stay within the quota.")
                finally:
                    for packed in batch:
                        discard(packed.response)


@dataclass
class _FormAnswer:
    url: str
    asked_at: int
    digest: str
    shown_at: int = 0
    stored_at: int = 0
    """Its capture's time, which unlike its digest stays the same if a secret is masked in it later."""


class _FormAnswers:
    """Pairs the visit to a posted form's answer with that very answer, since one address may give many."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._answers: deque[_FormAnswer] = deque(maxlen=_MOST_ANSWERS)

    def note(self, exchange: Exchange, digest: str) -> None:
        role = Headers(exchange.request_head).get("sec-fetch-dest")
        if not exchange.request_head.startswith(b"GET ") and role in ("", "document"):
            self._answers.append(_FormAnswer(exchange.url, exchange.time, digest))

    def shown(self, url: str, time: int) -> Capture | None:
        """None if it was not stored, or if the browser took it from its cache: it could be any then."""
        asked = (each for each in self._answers if each.url == url and each.asked_at <= time)
        answer = max(asked, key=lambda each: each.asked_at, default=None)
        if answer is None or answer.shown_at not in (0, time):
            return None
        answer.shown_at = time
        if answer.stored_at:
            return self._archive.captured_at(url, answer.stored_at)
        capture = with_digest(self._archive, url, answer.digest, is_posted=True)
        answer.stored_at = capture.time if capture else 0
        return capture
