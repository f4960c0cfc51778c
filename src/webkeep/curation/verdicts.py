"""A few words on whether a site, a collection or a crawl works, which claim no more than was checked."""

from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

from webkeep.archive.checks import DatedCheck
from webkeep.model.units import count_of

Grade = Literal["broken", "unchecked", "partly checked", "works"]


class Verdict(NamedTuple):
    grade: Grade
    text: str


UNCHECKED = Verdict("unchecked", "Not checked")


def verdict_of(checks: Collection[DatedCheck], pages: Collection[str], total: int, since: int) -> Verdict:
    """`pages` are the checked ones that count towards `total`. A check from before `since` is outdated."""
    if faulty := {each.check.url for each in checks if each.check.is_broken}:
        return Verdict("broken", f"Faults on {count_of(len(faulty), 'page')}")
    current = [each for each in checks if each.is_of_this_edition and each.time >= since]
    opened = {each.check.url for each in current if not each.check.is_a_walk}.intersection(pages)
    if not opened:
        return Verdict("unchecked", "Changed since it was checked") if checks else UNCHECKED
    if len(opened) >= total and all(each.is_of_a_whole_copy for each in current):
        return Verdict("works", f"Works: all {total:,} pages checked" if total > 1 else "Works")
    return Verdict("partly checked", f"No fault in {len(opened):,} of {count_of(total, 'page')}")


def combined(verdicts: Iterable[Verdict]) -> Verdict:
    """Of several sites."""
    listed = list(verdicts)
    grades = {each.grade for each in listed}
    if len(listed) < 2:
        return listed[0] if listed else UNCHECKED
    if broken := sum(each.grade == "broken" for each in listed):
        return Verdict("broken", f"Faults on {broken:,} of {len(listed):,} sites")
    if grades == {"works"}:
        return Verdict("works", f"Works: all {len(listed):,} sites checked")
    return UNCHECKED if grades == {"unchecked"} else Verdict("partly checked", "No fault in what was checked")
