"""What curators have decided of a crawl and of its pages. No decision is ever overwritten."""

from typing import Literal, NamedTuple, get_args

from webkeep.archive.captures import ALL_CAPTURES, key_starts_with, subject_of
from webkeep.archive.metadata.notes import Notes
from webkeep.db.schema import captures
from webkeep.model.collection import checked_text
from webkeep.model.errors import UsageError

_OF_A_PAGE, _OF_A_CRAWL = "urn:review:", "urn:sign-off:"
Outcome = Literal["approved", "rejected", "signed off", "reopened"]


class Decision(NamedTuple):
    time: int
    outcome: Outcome
    page: str | None
    """None if it is about the whole crawl."""
    by: str
    note: str
    verdict: str
    """What the checks said at that time."""


def decide(
    notes: Notes, crawl: str, outcome: Outcome, page: str | None, by: str, note: str, verdict: str
) -> Decision:
    by, note = checked_text(by, "Your name"), checked_text(note, "The note", is_a_line=False)
    if outcome == "rejected" and not note:
        raise UsageError("Say in a note why the page is rejected.")
    if outcome == "signed off" and not by:
        raise UsageError("Give your name to sign the crawl off.")
    about = {"crawl": crawl, "outcome": outcome, "by": by, "note": note, "verdict": verdict}
    time = notes.write(_OF_A_PAGE + page if page else _OF_A_CRAWL + crawl, about, crawl)
    return Decision(time, outcome, page, by, note, verdict)


def decisions(notes: Notes, crawl: str, with_pages: bool = True) -> list[Decision]:
    """The latest first."""
    is_one = key_starts_with(_OF_A_CRAWL + crawl)
    query = ALL_CAPTURES.where(is_one | key_starts_with(_OF_A_PAGE) if with_pages else is_one)
    found = []
    for record in notes.archive.select(
        query.where(captures.c.title == crawl).order_by(captures.c.time.desc())
    ):
        about = notes.read(record)
        page = subject_of(record.url) if record.url.startswith(_OF_A_PAGE) else None
        if about.get("outcome") in get_args(Outcome):
            by, note, verdict = (str(about.get(name, "")) for name in ("by", "note", "verdict"))
            found.append(Decision(record.time, about["outcome"], page, by, note, verdict))
    return found


def sign_off_of(notes: Notes, crawl: str) -> Decision | None:
    """The crawl's sign-off, unless the crawl has been reopened since."""
    latest = next(iter(decisions(notes, crawl, with_pages=False)), None)
    return latest if latest and latest.outcome == "signed off" else None
