"""Lists the pages in whose place a site sent a block page, a sign-in page, or one notice for many.

It looks when a run ends. By then scripts have shown what they would, a challenge or a sign-in may have
been passed, and the catalog can name the few suspects, so that an ordinary page is not read again.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from sqlalchemy import Executable, Select, delete, func, select, update

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import ALL_CAPTURES
from webkeep.crawl.fetching.gist import LARGEST, Gist, gist_of
from webkeep.db.bulk import Lookup
from webkeep.db.schema import captures, entries, renders, warc_files
from webkeep.extract.response import HTML_TYPES
from webkeep.frontier import log, rows
from webkeep.frontier.entry import Change, Entry, Outcome, State, fingerprint_of
from webkeep.frontier.history import CrawlRecord
from webkeep.model.reasons import Substitute
from webkeep.policy.blocks import is_block_page, looks_like_block_page
from webkeep.policy.sign_in import is_a_sign_in_address, speaks_of_signing_in

_SEVERAL = 3
_NEAR_SIZE = 512
_MOST_GROUPS, _SAMPLED, _MOST_REDIRECTS = 40, 4, 5
_SHORT, _VERY_SHORT = 150, 50
"""Words."""
_NOTHING = Gist("", (), (), has_password_field=False, leads_on=False, is_unrendered=True)
_c = captures.c

_Page = tuple[str, str | None]
"""A URL and its device."""


def list_substitutes(archive: Archive, crawl: CrawlRecord, is_signed_in: bool) -> list[log.LogLine]:
    """Changes how they ended, and returns what it has added to the log. Their captures stay."""
    lines = []
    found = list(_Search(archive, crawl, is_signed_in).substitutes())
    if not found:
        return []
    with archive.catalog.write() as connection:
        for entry, outcome, reason in found:
            # A visitor who is not signed in is given the same, so only a member's crawl has failed.
            has_failed = reason is Substitute.BLOCK_PAGE or (reason is Substitute.SIGN_IN and is_signed_in)
            outcome = outcome._replace(state=State.FAILED if has_failed else State.PARTIAL, reason=reason)
            changing = update(entries).where(entries.c.id == entry.id)
            connection.execute(changing.values(state=outcome.state, reason=reason))
            if has_failed:  # Resuming fetches it again, and must then render it again.
                named = renders.c.fingerprint == fingerprint_of(entry.url, entry.discovery.device)
                connection.execute(delete(renders).where(renders.c.crawl_id == crawl.id, named))
            lines.append(log.LogLine.of(entry, outcome))
        log.append(connection, crawl.id, lines)
    return lines


@dataclass(eq=False)
class _Search:
    _archive: Archive
    _crawl: CrawlRecord
    _is_signed_in: bool

    def __post_init__(self) -> None:
        self._gist_of = lru_cache(1000)(lambda page: gist_of(self._archive, page))
        self._mine = entries.c.crawl_id == self._crawl.id
        relies_on_others = select(entries.c.id).where(self._mine, entries.c.change == Change.NOT_DUE)
        self._captures = ALL_CAPTURES.where(_c.method == "GET", _c.url.startswith("http"))
        if not list(self._archive.rows(relies_on_others, 1)):
            self._captures = self._captures.where(warc_files.c.crawl == self._crawl.name)

    def substitutes(self) -> Iterator[tuple[Entry, Outcome, Substitute]]:
        known = self._pages_among({*self._suspects_by_title(), *self._suspects_by_redirect()})
        ends = {page: found for page in known if (found := self._end_of(page))}
        paths: defaultdict[Gist | None, set[str]] = defaultdict(set)
        for (url, _), (_, gist) in ends.items():
            paths[gist].add(url.partition("?")[0].rstrip("/"))
        for page, (end, gist) in ends.items():
            reason = self._judge(page[0], end, gist, is_shared=len(paths[gist]) >= _SEVERAL)
            if reason and known[page][1].state is State.DONE:
                yield *known[page], reason

    def _judge(self, url: str, end: str, gist: Gist | None, is_shared: bool) -> Substitute | None:
        """`end` is where it leads, and `is_shared` says that other paths show just the same."""
        may_be_content = not speaks_of_signing_in(urls.path_of(url)) and not is_a_sign_in_address(url)
        # A manual may have a chapter at such an address, and a form may ask for the password only later.
        is_no_chapter = urls.host_of(end) != urls.host_of(url) or (gist and len(gist.words) <= _VERY_SHORT)
        if may_be_content and end != url and is_a_sign_in_address(end) and is_no_chapter:
            return Substitute.SIGN_IN
        if gist is None:
            return None
        if gist.has_password_field:
            is_named = speaks_of_signing_in(gist.title)
            is_sent = end != url and (is_named or speaks_of_signing_in(urls.path_of(end)))
            # Any page may have a box to sign in, and a site may have its sign-in page at any address.
            is_in_its_place = end == url and not gist.is_unrendered and is_shared
            is_in_its_place |= end == url and is_named and (is_shared or self._is_signed_in)
            return Substitute.SIGN_IN if may_be_content and (is_sent or is_in_its_place) else None
        if len(gist.words) > _SHORT:
            return None
        if is_block_page(gist.title, " ".join(gist.words), gist.leads_on, bool(gist.media), is_shared):
            return Substitute.BLOCK_PAGE
        is_a_dead_end = gist.words and not (gist.leads_on or gist.is_unrendered)
        return Substitute.SAME_PAGE if is_shared and is_a_dead_end and end not in self._crawl.seeds else None

    def _end_of(self, page: _Page) -> tuple[str, Gist | None] | None:
        """Where its redirects lead, which the crawl may not have followed, and what that shows."""
        url, device = page
        for _ in range(_MOST_REDIRECTS):
            capture = self._archive.find(url, device=device)
            if capture is None or capture.status >= 400:
                return url, _NOTHING
            if not capture.location:
                return url, self._gist_of(capture)
            url = capture.location
        return None

    def _suspects_by_title(self) -> Iterator[_Page]:
        """Those with a telling title, and those that share their title and nearly their size."""
        pages = self._captures.where(_c.status == 200, _c.media_type.in_(HTML_TYPES), _c.size <= LARGEST)
        band = (_c.size // _NEAR_SIZE).label("band")
        groups = pages.with_only_columns(_c.title, band, func.count(_c.url.distinct()))
        telling, shared = set[str](), list[tuple[int, str | None, int]]()
        for title, number, count in self._rows(groups.group_by(_c.title, "band")):
            if title and (
                looks_like_block_page(title) or (self._is_signed_in and speaks_of_signing_in(title))
            ):
                telling.add(title)
            elif count > 1:
                shared.append((count, title, number))
        for titles in _in_batches(sorted(telling)):
            yield from self._named(pages.where(_c.title.in_(titles)))
        shared = sorted(shared, key=lambda group: -group[0])[:_MOST_GROUPS]
        for _, title, number in shared:
            alike = pages.where(_c.title.is_not_distinct_from(title))
            if self._repeats_itself(alike.where(_c.size // _NEAR_SIZE == number)):
                near = _c.size.between((number - 1) * _NEAR_SIZE, (number + 2) * _NEAR_SIZE)
                yield from self._named(alike.where(near))

    def _repeats_itself(self, group: Select[Any]) -> bool:
        sample = {each.url: each for each in self._archive.select(group, _SAMPLED)}.values()
        gists = list(filter(None, map(self._gist_of, sample)))
        return len(set(gists)) < len(gists)

    def _suspects_by_redirect(self) -> Iterator[_Page]:
        """Those that lead to where one may sign in, or to where several others do."""
        sources: defaultdict[str, set[_Page]] = defaultdict(set)
        redirects = self._captures.where(_c.location.is_not(None))
        for url, device, target in self._rows(redirects.with_only_columns(_c.url, _c.device, _c.location)):
            if (address := target.partition("?")[0]).rstrip("/") != url.partition("?")[0].rstrip("/"):
                sources[address].add((url, device))
        for address, pages in sources.items():
            if len(pages) >= _SEVERAL or speaks_of_signing_in(address):
                yield from pages

    def _named(self, query: Select[Any]) -> Iterator[_Page]:
        return ((url, device) for url, device in self._rows(query.with_only_columns(_c.url, _c.device)))

    def _rows(self, query: Executable) -> Iterator[Sequence[Any]]:
        with self._archive.catalog.scan() as connection:
            yield from connection.execute(query)

    def _pages_among(self, suspects: Iterable[_Page]) -> dict[_Page, tuple[Entry, Outcome]]:
        """Not a frame, which may well be a captcha, nor a probe's answer."""
        by_key = {fingerprint_of(*each): each for each in suspects}
        lookup = Lookup(rows.WITH_OUTCOME.where(self._mine), entries.c.fingerprint)
        with self._archive.catalog.read() as connection:
            known = {by_key[row[-1]]: rows.known_of(row) for row in lookup.run(connection, list(by_key))}
        return {page: each for page, each in known.items() if each[0].discovery.is_page and each[1].status}


def _in_batches(titles: Sequence[str]) -> Iterator[Sequence[str]]:
    return (titles[start : start + 1000] for start in range(0, len(titles), 1000))
