"""An archive as one kind of reader sees it."""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from copy import copy
from itertools import islice
from typing import Any

from sqlalchemy import Row, Select, func, select

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import (
    ALL_CAPTURES,
    CURATION,
    IS_WEB,
    Capture,
    key_starts_with,
    of_url,
    subject_of,
)
from webkeep.archive.description import key_of
from webkeep.archive.metadata.notes import Notes
from webkeep.db.schema import captures, checks, edition, warc_files
from webkeep.model import clock
from webkeep.model.errors import WebkeepError
from webkeep.replay.matcher import Matcher, Wanted
from webkeep.replay.references import LISTINGS
from webkeep.restrictions.aclj import write_aclj
from webkeep.restrictions.blocks import Blocks
from webkeep.restrictions.own_files import own_files
from webkeep.restrictions.publishing import Public
from webkeep.restrictions.rules import AccessRule, Rules

_c = captures.c
_WIDTH = len(Capture._fields)
_MOST_FILES_NAMED = 20_000
_STATE = select(
    *(
        each.scalar_subquery()
        for each in (
            select(edition.c.token),
            select(func.sum(warc_files.c.length)).where(warc_files.c.crawl == CURATION),
            select(func.max(_c.id)),
            select(func.max(checks.c.id)),
            select(func.count()).select_from(warc_files),
        )
    )
)


class BlockedError(WebkeepError):
    def __init__(self, rule: AccessRule) -> None:
        until = f" It can be read from {clock.iso(rule.end)[:10]}." if rule.ends else ""
        reason = rule.reason + "." * (not rule.reason.endswith((".", "!", "?")))
        super().__init__(f"The archive withholds this from its readers. {reason}{until}")


class Readable(Archive):
    """It shares the whole archive's folder and catalog. With `public`, it has only what is published."""

    def __init__(self, whole: Archive, blocks: Blocks | None = None, public: Public | None = None) -> None:
        self.address, self.folder, self.catalog = whole.address, whole.folder, whole.catalog
        self.blocks, self.public = blocks, public
        self.is_whole = not (blocks or public)
        self._whole = whole
        self._left_out: tuple[Callable[[Capture], bool], ...] = ()

    def close(self) -> None:
        """Does nothing: the whole archive's owner closes it."""

    def without(self, is_left_out: Callable[[Capture], bool]) -> "Readable":
        narrower = copy(self)
        narrower.is_whole, narrower._left_out = False, (*self._left_out, is_left_out)
        return narrower

    def without_sources(self, names: Collection[str]) -> "Readable":
        return self.without(lambda each: each.source in names) if names else self

    def allows(self, capture: Capture) -> bool:
        if any(is_left_out(capture) for is_left_out in self._left_out):
            return False
        return (not self.public or self.public.has(capture)) and not (
            self.blocks and self.blocks.rule_against(capture)
        )

    def refuse_if_blocked(self, wanted: Wanted) -> None:
        """Raises if the capture that the reader named is blocked, or if all that could answer are."""
        if not (self.blocks and self.blocks.concerns(wanted.url)):
            return
        best = Matcher(Readable(self._whole, public=self.public)).under_either_scheme(wanted)
        if best and (rule := self.blocks.rule_against(best)) and rule.access == "block":
            is_named = wanted.when and wanted.when[0] <= best.time <= wanted.when[1]
            if is_named or not Matcher(self).find(wanted):
                raise BlockedError(rule)

    def rows(
        self, query: Select[Any], limit: int | None = None, offset: int = 0, is_long: bool = False
    ) -> Iterator[Row[Any]]:
        if self.is_whole:
            return self._whole.rows(query, limit, offset, is_long)
        if self.public and is_long and len(files := self.public.files) <= _MOST_FILES_NAMED:
            query = query.where(warc_files.c.name.in_(files))  # Only for speed.
        rows = self._whole.rows(query, is_long=is_long)
        allowed = (row for row in rows if self.allows(Capture._make(row[:_WIDTH])))
        return islice(allowed, offset, None if limit is None else offset + limit)

    def count(self, query: Select[Any]) -> int:
        return self._whole.count(query) if self.is_whole else sum(1 for _ in self.rows(query, is_long=True))

    def times(self, query: Select[Any]) -> list[int]:
        return self._whole.times(query) if self.is_whole else sorted({row.time for row in self.rows(query)})

    def having(self, kind: str, pages: Iterable[str]) -> set[str]:
        found = self._whole.having(kind, pages)
        return {each for each in found if self.is_whole or self.first(of_url(f"urn:{kind}:{each}"))}

    def head(self, capture: Capture) -> bytes:
        return self._whole.head(capture)

    def original(self, capture: Capture) -> Capture:
        """A revisit's payload may lie with a capture that this reader cannot see."""
        return self._whole.original(capture)


class Restrictions:
    """Keeps up with what any process changes. Safe in any thread."""

    def __init__(self, notes: Notes) -> None:
        self._notes, self._archive = notes, notes.archive
        self._lock = threading.Lock()
        self._state: tuple[Any, ...] = (None,) * 5
        self._rules: list[str] = []
        self._blocks: Blocks | None = None
        self._public: Public | None = None

    def readable(self, is_public: bool = False) -> Readable:
        with self._archive.catalog.read() as connection:
            state = tuple(connection.execute(_STATE).one())
        with self._lock:
            self._catch_up(state)
            if is_public and self._public is None:
                self._public = Public(self._notes)
            return Readable(self._archive, self._blocks, self._public if is_public else None)

    def add(self, rule: AccessRule) -> AccessRule:
        """Returns it with its id, and with the files that go with its pages."""
        rules = Rules(self._notes)
        return rules.add([rule], lambda new: own_files(self._archive, new, rules.in_force()))[0]

    def related_by_rule(self) -> dict[AccessRule, list[str]]:
        """The URLs that go with each: they hold the same as a page that it blocks, or are its own files."""
        if not (blocks := self.readable().blocks):
            return {}
        found = defaultdict[AccessRule, list[str]](list)
        for url in sorted(blocks.related):
            for rule in {each for page in blocks.pages_behind(url) for each in blocks.rules_for(page)}:
                found[rule] += [url] * (rule not in blocks.rules_for(url))
        for url, rule in blocks.files():
            found[rule].append(url)
        return {rule: list(dict.fromkeys(listed)) for rule, listed in found.items() if listed}

    def count_withheld(self, rule: AccessRule) -> int:
        """The captures of the URLs that it names."""
        readable = self.readable()
        on_its_site = ALL_CAPTURES.where(IS_WEB, key_starts_with(rule.keys[0].partition(")")[0]))
        held = map(Capture._make, self._archive.rows(on_its_site, is_long=True))
        named = (each for each in held if readable.blocks and rule in readable.blocks.rules_for(each.url))
        return sum(not readable.allows(each) for each in named)

    def as_aclj(self) -> tuple[str, list[str]]:
        return write_aclj(Rules(self._notes).in_force(), self.related_by_rule())

    def _catch_up(self, state: tuple[Any, ...]) -> None:
        token, noted, last_capture, *rest = state
        token_then, noted_then, last_then, *rest_then = self._state
        if (token, noted, rest) != (token_then, noted_then, rest_then):
            self._public = None
        if (token, noted) != (token_then, noted_then) or (self._blocks and self._blocks.ends <= clock.now()):
            rules = Rules(self._notes).in_force()
            if (ids := [each.id for each in rules]) != self._rules or token != token_then:
                self._blocks = Blocks(self._archive, rules) if rules else None
                self._rules, last_then = ids, last_capture
        if self._blocks:
            if last_capture != last_then:
                with self._archive.catalog.scan() as connection:
                    keys = connection.scalars(select(_c.key).where(_c.id > (last_then or 0)))
                    about = (key_of(subject_of(key)) if key.startswith(LISTINGS) else key for key in keys)
                    self._blocks.note_changes({urls.site_key(key) for key in about if ")" in key})
            self._blocks.catch_up()
        self._state = state


def readable(archive: Archive) -> Readable:
    """The archive without what access rules block. They bind curators too."""
    return Restrictions(Notes(archive)).readable()
