"""Takedowns and embargoes. Each change is a record, and none is ever overwritten."""

import re
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self, get_args

from webkeep import urls
from webkeep.archive.captures import ALL_CAPTURES, key_starts_with
from webkeep.archive.metadata.notes import Notes
from webkeep.db.schema import captures
from webkeep.model import clock
from webkeep.model.collection import checked_text
from webkeep.model.errors import ArchiveError, UsageError
from webkeep.model.seed import Seed
from webkeep.policy import volatile

Match = Literal["url", "prefix", "site", "surt"]
Access = Literal["block", "exclude", "allow"]
EXACT = "###"
"""Ends a key that is no prefix, as in pywb."""
_URN = "urn:access:rules"
_IN_THE_LIBRARY = re.compile(r"/web/(?:\d*(?:[a-z]{2}_)?/)?((?:https?|ftps?)://.+)").search
_IN_A_RECORD, _LONGEST_TARGET = 200, 8000


@dataclass(frozen=True)
class AccessRule:
    target: str
    reason: str = ""
    """What readers are told."""
    match: Match = "url"
    access: Access = "block"
    """With `exclude`, readers are told nothing. `allow` is an exception to wider rules that are no newer."""
    since: str | None = None
    until: str | None = None
    """The dates of the captures that it covers. Both are included."""
    ends: str | None = None
    """The date on which it lifts by itself."""
    note: str = ""
    """For curators alone."""
    by: str = ""
    id: str = field(default="", compare=False)
    time: int = field(default=0, compare=False)
    files: Sequence[str] = field(default=(), compare=False)
    """The URLs of the pictures, media and documents that go with its pages, whenever they were captured."""

    def __post_init__(self) -> None:
        for name, is_a_line in (("reason", True), ("by", True), ("note", False)):
            text = checked_text(
                getattr(self, name), "Your name" if name == "by" else f"The {name}", is_a_line
            )
            object.__setattr__(self, name, text)
        if self.match not in get_args(Match) or self.access not in get_args(Access):
            raise UsageError(
                "A rule's match must be url, prefix or site, and its access must be block, exclude or allow."
            )
        if not (isinstance(self.target, str) and len(self.target) <= _LONGEST_TARGET and self.keys):
            raise UsageError(f"A rule's address must be text of at most {_LONGEST_TARGET:,} characters.")
        if not all(isinstance(each, str | None) for each in (self.since, self.until, self.ends)):
            raise UsageError("A rule's dates must be text, such as 2024-05-17.")
        if not isinstance(self.files, list | tuple) or not all(isinstance(url, str) for url in self.files):
            raise UsageError("A rule's files must be a list of addresses.")
        object.__setattr__(self, "files", tuple(filter(None, map(urls.normalize, self.files))))
        if self.ends:
            clock.period(self.ends)
        if self.span[0] > self.span[1]:
            raise UsageError("The first date to include is later than the last.")

    @classmethod
    def from_json(cls, given: Mapping[str, Any]) -> Self:
        try:
            return cls(**given)
        except TypeError:
            raise UsageError(
                "A rule needs an address as its target, and may not have unknown fields."
            ) from None

    @cached_property
    def keys(self) -> list[str]:
        """How the SURT keys of its URLs begin."""
        if self.match == "surt":
            return [self.target] if re.fullmatch(r"[!-~]*", self.target) else []
        if "*" in self.target:
            raise UsageError(
                "A rule's address cannot have wildcards. Match it as a prefix or as a site instead."
            )
        if (seed := Seed.parse(self.target)).login:
            raise UsageError("An address may not hold a password here, since it would be stored.")
        route = seed.route or ""
        if self.match == "url":
            return [key_for(seed.url) + route + EXACT]
        key = urls.surt(seed.url)
        if self.match == "site":
            is_www = urls.site_of(seed.url) != urls.host_of(seed.url)
            return [key.partition(")")[0] + mark for mark in (")", ":", ",www," if is_www else ",")]
        if "?" in seed.url:
            return [unsorted_key_for(seed.url) + route]
        is_a_folder = seed.url.endswith("/") and not (route or key.endswith("/"))
        return [key + end for end in (EXACT, "/", "?")] if is_a_folder else [key + route]

    @cached_property
    def span(self) -> tuple[int, int]:
        first = clock.period(self.since)[0] if self.since else -clock.NEVER
        return first, clock.period(self.until)[1] if self.until else clock.NEVER

    @cached_property
    def end(self) -> int:
        return clock.period(self.ends)[0] if self.ends else clock.NEVER

    def covers(self, time: int) -> bool:
        return self.span[0] <= time <= self.span[1]

    def in_words(self) -> str:
        kind = {
            "url": "",
            "prefix": "every URL that begins with ",
            "site": "the site ",
            "surt": "the keys from ",
        }
        dates = {"captured from": self.since, "captured up to": self.until, "ending on": self.ends}
        return ", ".join([kind[self.match] + self.target, *(f"{k} {v}" for k, v in dates.items() if v)])


class Event(NamedTuple):
    """A line of the audit trail."""

    time: int
    action: Literal["made", "lifted"]
    rule: AccessRule
    by: str
    note: str


def key_for(url: str) -> str:
    """It is the same for each spelling of a URL that replay would answer alike."""
    return urls.surt(volatile.stable_url(url, ()))


def unsorted_key_for(url: str) -> str:
    """With its arguments in their own order, which a prefix goes by."""
    address, mark, query = url.partition("?")
    arguments = (urls.surt(f"http://a/?{each}").partition("?")[2] for each in query.split("&"))
    return urls.surt(address) + mark + "&".join(arguments)


class Rules:
    def __init__(self, notes: Notes) -> None:
        self._notes = notes

    def trail(self) -> list[Event]:
        """The oldest first. A rule that comes in an imported file has no force."""
        query = ALL_CAPTURES.where(key_starts_with(_URN)).order_by(captures.c.time)
        made: dict[str, AccessRule] = {}
        events = []
        for record in (each for each in self._notes.archive.select(query) if not each.is_imported):
            if not (about := self._notes.read(record)):  # To go on would show what it may have blocked.
                raise ArchiveError(f"An access rule in {record.file} is damaged. Restore that file.")
            for given in about.get("made", ()):
                made[given["id"]] = rule = AccessRule(**given)
                events.append(Event(record.time, "made", rule, rule.by, rule.note))
            lifted = filter(None, map(made.get, about.get("lifted", ())))
            events += (Event(record.time, "lifted", each, about["by"], about["note"]) for each in lifted)
        return events

    def in_force(self) -> list[AccessRule]:
        """The oldest first."""
        trail, now = self.trail(), clock.now()
        lifted = {each.rule.id for each in trail if each.action == "lifted"}
        return [each.rule for each in trail if each.rule.id not in lifted and now < each.rule.end]

    def add(
        self, rules: Sequence[AccessRule], files_of: Callable[[AccessRule], Iterable[str]] = lambda _: ()
    ) -> list[AccessRule]:
        """Returns them with their ids. One that is in force already is not made again."""
        known, now = {each: each for each in self.in_force()}, clock.now()
        rules = list(map(self._unwrapped, rules))
        for rule in rules:
            if rule.access == "block" and not rule.reason:
                raise UsageError("Give the reason that readers will be told.")
            if rule.end <= now:
                raise UsageError(f"The rule's end date, {rule.ends}, has already passed.")
        dated = (replace(each, time=now) for each in dict.fromkeys(rules) if each not in known)
        new = [
            replace(each, id=secrets.token_hex(4), files=sorted({*each.files, *files_of(each)}))
            for each in dated
        ]
        for start in range(0, len(new), _IN_A_RECORD):
            self._notes.write(_URN, {"made": list(map(asdict, new[start : start + _IN_A_RECORD]))}, "made")
        known |= {each: each for each in new}
        return [known[each] for each in dict.fromkeys(rules)]

    def lift(self, rule_id: str, by: str = "", note: str = "") -> AccessRule:
        rule = next((each for each in self.in_force() if each.id == rule_id.strip().lower()), None)
        if rule is None:
            raise UsageError(f"No rule '{rule_id[:100]}' is in force. List them with 'webkeep access list'.")
        by, note = checked_text(by, "Your name"), checked_text(note, "The note", is_a_line=False)
        self._notes.write(_URN, {"lifted": [rule.id], "by": by, "note": note}, "lifted")
        return rule

    def _unwrapped(self, rule: AccessRule) -> AccessRule:
        """A request for a takedown often quotes the page's address in the library."""
        within = _IN_THE_LIBRARY(rule.target) if rule.match != "surt" else None
        return (
            replace(rule, target=within[1]) if within and not self._notes.archive.find(rule.target) else rule
        )
