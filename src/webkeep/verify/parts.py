"""Says whether something that a page did not get is a fault: whether a visitor would have had it."""

from contextlib import suppress
from functools import lru_cache, partial
from http.client import responses
from pathlib import Path
from typing import NamedTuple

from cachetools import LRUCache
from sqlalchemy import ColumnElement, select

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.crawl.remedies import remedy_for
from webkeep.db.schema import crawls, entries
from webkeep.frontier.entry import PENDING, State, fingerprint_of
from webkeep.frontier.history import History
from webkeep.frontier.traps import BLOCKED
from webkeep.model.devices import PHONE
from webkeep.model.errors import UsageError
from webkeep.model.exchange import Cause
from webkeep.model.headers import Headers
from webkeep.model.links import Kind
from webkeep.model.reasons import Hazard
from webkeep.model.settings import Settings
from webkeep.policy import commands, variants
from webkeep.policy.block_lists import BLOCK_LISTED, BlockList
from webkeep.policy.harm import Guard
from webkeep.policy.intent import changes_something
from webkeep.policy.posts import Purpose, purpose_of
from webkeep.policy.scope import Refusal, Scope
from webkeep.policy.selection import is_blank
from webkeep.policy.streams import BROKE_OFF, broke_off
from webkeep.replay.matcher import Matcher, Wanted
from webkeep.replay.nearby import at_same_path
from webkeep.verify.copy import Part

PATCH_IT = "Run 'webkeep verify --patch' while the site is up."
_RECORD_IT = "Use the page once in 'webkeep record' while the site is up."
_LEFT_OUT = frozenset({Refusal.EXCLUDED, Refusal.FILTERED, Refusal.OTHER_HOST, BLOCKED, BLOCK_LISTED})
_OUT_OF_A_VISITOR_S_REACH = frozenset(cause.value for cause in (Cause.LOCAL_ADDRESS, Cause.ENDLESS))
_ONLY_ABOUT_PAGES = frozenset({Refusal.OUT_OF_SCOPE, Refusal.NOT_INCLUDED, Refusal.TOO_DEEP})
_MAY_BE_OURS = (403, 406, 408, 425, 429, 451)
"""A visitor may not have been given these, though the crawler was."""
_e = entries.c


class Lack(NamedTuple):
    cause: str
    remedy: str | None = None
    """None if it is no fault."""


_ASTRAY = Lack(
    "the mirror does not serve it, though it is archived",
    "Export the mirror again, or use 'webkeep serve' instead.",
)


class _Known(NamedTuple):
    """How the latest crawl that met a URL left it."""

    state: str
    reason: str | None


class Parts:
    def __init__(self, archive: Archive, settings: Settings, is_signed_in: bool) -> None:
        self._archive = archive
        self._guard = Guard(settings.allow_link, settings.allow_post, is_signed_in)
        self._known: LRUCache[tuple[str, str | None], _Known | None] = LRUCache(100_000)
        self._is_partial = lru_cache(100_000)(partial(_is_partial, archive))  # Two threads ask.
        latest = {crawl.identity: crawl for crawl in History(archive.catalog).own_crawls()}.values()
        unlimited = [each for each in latest if each.settings and each.settings["depth"] is None]
        self._scopes = [Scope(each.seeds, Settings(**each.settings or {})) for each in unlimited]
        self._block_lists: list[BlockList] = []
        named = {path for each in latest for path in (each.settings or {}).get("block_lists", ())}
        for path in {*map(Path, named), *settings.block_lists}:
            with suppress(UsageError):  # Without the file, only what the crawl itself left out is known.
                self._block_lists += [BlockList([path])] if path.is_file() else []

    def lack_of(self, part: Part) -> Lack | None:
        """None if it was answered well."""
        if part.is_astray:
            return Lack(excuse) if (excuse := self._excuse(part)) else _ASTRAY
        if 0 < part.status < 400:
            return Lack(BROKE_OFF, PATCH_IT) if self.broke_off(part) else None
        if excuse := self._excuse(part):
            return Lack(excuse)
        if part.status:
            answered = f"the site answered {part.status} {responses.get(part.status, '')}".strip()
            return Lack(answered, PATCH_IT if part.status >= 500 or part.status in _MAY_BE_OURS else None)
        if part.destination == "websocket":
            return self._held_back(part) or Lack(
                "the archive has no answer to that WebSocket message", _RECORD_IT
            )
        return self._held_back(part) or self._absent(part)

    def may_patch(self, part: Part) -> bool:
        lack = self.lack_of(part) if part.destination != "websocket" else None
        return bool(part.is_a_stand_in or (lack and lack.remedy)) and not part.request.hazard(self._guard)

    def broke_off(self, part: Part) -> bool:
        """It is looked up when it is needed, since a patch's download may break off too."""
        return part.capture is not None and self._is_partial(*part.capture)

    def is_dead_end(self, link: str) -> bool:
        """Whether a link into a crawled site leads to nothing that the crawl ever heard of."""
        url = urls.normalize(link)
        if url is None or not any(scope.refusal(url, Kind.PAGE, 0, 0) is None for scope in self._scopes):
            return False
        if self._how_it_ended(url) or self._guard.of_link(url):
            return False
        return not Matcher(self._archive).under_either_scheme(Wanted(url))

    def _excuse(self, part: Part) -> str | None:
        request = part.request
        if request.method == "OPTIONS":
            return "it is only a CORS preflight request"
        if not part.is_a_document and request.is_prefetch:
            return "it is only a prefetch"
        if request.trigger.action and request.trigger.action.control == "consent":
            return "it only records a choice in a cookie banner"
        others = at_same_path(self._archive, request.url) if not part.status else ()
        if others and all(each.status < 300 and is_blank(each.size, each.media_type) for each in others):
            return "it is a visit counter, whose address differs each time"
        return None

    def _held_back(self, part: Part) -> Lack | None:
        request = part.request
        known = self._how_it_ended(*_name_of(part))
        hazard = request.hazard(self._guard) or (
            known.reason if known and known.reason in set(Hazard) else None
        )
        if hazard != Hazard.UNPROVEN_POST:
            return Lack(f"it was held back for safety: {hazard}") if hazard else None
        label = request.trigger.action.label if request.trigger.action else ""
        says_it_writes = purpose_of(request.url, request.headers, request.body) is Purpose.WRITES
        if says_it_writes or says_it_changes_something(label):
            return Lack("it was held back for safety: it would change something")
        return Lack("it was held back, though it may only load content", remedy_for(request.url, hazard))

    def _absent(self, part: Part) -> Lack:
        known = self._how_it_ended(*_name_of(part))
        asked = (part.request.url, part.page or part.request.url, part.destination)
        if known is None and any(each.blocks(*asked) for each in self._block_lists):
            return Lack(f"you left it out: {BLOCK_LISTED}")
        if known is None or known.reason in _ONLY_ABOUT_PAGES:
            return Lack("the crawl never asked for it", PATCH_IT)
        if known.state in PENDING:
            return Lack("the crawl has not got to it", "Run the crawl's command again to resume it.")
        if known.reason is None:
            return Lack("it was captured, and is gone from the archive", PATCH_IT)
        if known.reason in _LEFT_OUT:
            return Lack(f"you left it out: {known.reason}")
        is_dead = known.state == State.DEAD or known.reason == Cause.NO_SUCH_HOST.value
        if is_dead or known.reason in _OUT_OF_A_VISITOR_S_REACH:
            return Lack(f"the crawl could not get it: {known.reason}")
        if known.reason == Cause.ROBOTS.value:
            return Lack(
                f"it is {known.reason}",
                "With the owner's consent, run 'webkeep verify --patch --robots ignore'.",
            )
        return Lack(f"the crawl could not get it: {known.reason}", PATCH_IT)

    def _how_it_ended(self, url: str, variant: str | None = None) -> _Known | None:
        if (url, variant) not in self._known:
            fingerprints = [fingerprint_of(url, device, variant) for device in (None, PHONE)]
            known = self._latest_entry(_e.crawl_id.in_(select(crawls.c.id)), _e.fingerprint.in_(fingerprints))
            if known is None and variant is not None:
                # Replay hides some headers that the crawl sent, and a refusal holds for any variant.
                known = self._latest_entry(_e.url == url, _e.reason.is_not(None))
            self._known[url, variant] = known
        return self._known.get((url, variant))

    def _latest_entry(self, *conditions: ColumnElement[bool]) -> _Known | None:
        query = select(_e.state, _e.reason).where(*conditions).order_by(_e.id.desc()).limit(1)
        with self._archive.catalog.read() as connection:
            row = connection.execute(query).first()
        return _Known(*row) if row else None


def says_it_changes_something(label: str) -> bool:
    return bool(commands.of_label(label) or changes_something(label))


def _is_partial(archive: Archive, url: str, time: int) -> bool:
    capture = archive.captured_at(url, time)
    if capture is None or not capture.truncated:
        return False
    return broke_off(Headers(archive.head(capture)), capture.truncated)


def _name_of(part: Part) -> tuple[str, str | None]:
    """As the crawl lists it, with its variant."""
    request = part.request
    if request.method not in ("GET", "HEAD"):
        return f"{request.url}#{request.method}", None
    variant = variants.variant_of(request.headers)
    return request.url, variant if variants.set_by_script(variant) else None
