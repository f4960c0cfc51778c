"""A crawl's pages, the worst first, with what checks have found and what curators have decided."""

from collections import Counter, defaultdict
from functools import cached_property
from typing import NamedTuple

from webkeep.archive.checks import DatedCheck, Results
from webkeep.archive.metadata import reviews
from webkeep.archive.metadata.notes import Notes
from webkeep.archive.metadata.reviews import Decision, Outcome
from webkeep.archive.patches import patches, urls_used_by
from webkeep.archive.views.pages import Page, Pages
from webkeep.curation.verdicts import Verdict, verdict_of
from webkeep.db.schema import captures
from webkeep.frontier.history import CrawlStatus
from webkeep.model.errors import UsageError
from webkeep.model.seed import Seed
from webkeep.model.units import count_of
from webkeep.model.verification import PageCheck
from webkeep.status import current_crawls


class ReviewedPage(NamedTuple):
    url: str
    title: str
    checks: list[PageCheck]
    """On each screen, and for each walk from it. Empty if it was not checked."""
    decision: Decision | None

    @property
    def complaints(self) -> list[str]:
        """What is wrong or missing, each with its remedy."""
        said = (
            "in a click-through test from this page, " * check.is_a_walk + each
            for check in self.checks
            for each in check.complaints()
        )
        return list(dict.fromkeys(said))

    @property
    def is_rejected(self) -> bool:
        return self.decision is not None and self.decision.outcome == "rejected"

    @property
    def likeness(self) -> float | None:
        """The least of how alike its text and its picture are to those at capture."""
        shares = (share for each in self.checks for share in (each.text_likeness, each.picture_likeness))
        return min((each for each in shares if each is not None), default=None)


def _worst_first(page: ReviewedPage) -> tuple[int, bool, float, str]:
    return (
        -len(page.complaints),
        not page.is_rejected,
        1 if page.likeness is None else page.likeness,
        page.url,
    )


class Review:
    """Of one crawl or import, as it stood when this was made."""

    def __init__(self, notes: Notes, pages: Pages, source: str) -> None:
        self.source = source
        self._notes, self._pages = notes, pages
        if not (holdings := [each for each in pages.holdings([source]) if each.last]):
            raise UsageError(f"The archive has no captures of a crawl named '{source}'.")
        self.first, self.last = min(each.first for each in holdings), max(each.last for each in holdings)
        self.total = pages.count_of_source(source)
        self.history = reviews.decisions(notes, source)
        """The latest first."""

    @cached_property
    def verdict(self) -> Verdict:
        counted = [url for url, page in self._checked.items() if not page.is_folded]
        return verdict_of(
            [each for each in self._checks if each.check.url in self._checked], counted, self.total, 0
        )

    @property
    def signed_off(self) -> Decision | None:
        latest = next((each for each in self.history if each.page is None), None)
        return latest if latest and latest.outcome == "signed off" else None

    @property
    def counts(self) -> Counter[str]:
        """Of the pages that are approved, and of those that are rejected."""
        return Counter(each.outcome for each in self._decisions().values())

    @property
    def standing(self) -> str:
        """The verdict, and what curators hold against it."""
        rejected = self.counts["rejected"]
        return self.verdict.text + f", with {count_of(rejected, 'page')} rejected" * bool(rejected)

    @cached_property
    def patched(self) -> list[str]:
        """What has been fetched for its pages since it began, to fill their gaps."""
        used = urls_used_by(each.check for each in self._checks if each.check.url in self._checked)
        since = patches(self._notes.archive, captures.c.time >= self.first, captures.c.status < 400)
        return sorted(used.intersection(each.url for each in since))

    def pages(self, limit: int = -1, offset: int = 0) -> list[ReviewedPage]:
        """The broken and the rejected first, then those least like their capture, and last the unchecked."""
        decisions = self._decisions()
        rejected = [url for url, each in decisions.items() if each.outcome == "rejected"]
        known = self._checked | self._pages.among(rejected, self.source)
        checked = [self._reviewed(each, decisions) for each in known.values()]
        checked = [
            each for each in checked if each.complaints or each.is_rejected or not known[each.url].is_folded
        ]
        checked.sort(key=_worst_first)
        first = checked[offset : None if limit < 0 else offset + limit]
        rest = self._pages.of_source(
            self.source,
            known,
            limit if limit < 0 else limit - len(first),
            max(offset - len(checked), 0),
        )
        return first + [self._reviewed(each, decisions) for each in rest]

    def page(self, url: str) -> ReviewedPage:
        seed = Seed.parse(url)
        spellings = [url, *(each + (seed.route or "") for each in (seed.url, seed.fallback) if each)]
        found = self._pages.among(spellings, self.source)
        if (page := next((found[each] for each in spellings if each in found), None)) is None:
            raise UsageError(f"{url} is not a page of crawl {self.source}.")
        return self._reviewed(page, self._decisions())

    def approve(self, url: str, by: str = "", note: str = "") -> Decision:
        return self._decide("approved", url, by, note)

    def reject(self, url: str, by: str = "", note: str = "") -> Decision:
        """The page stays in the archive."""
        return self._decide("rejected", url, by, note)

    def sign_off(self, by: str, note: str = "") -> Decision:
        crawls = current_crawls(self._notes.archive)
        if any(each.name == self.source and each.state is CrawlStatus.RUNNING for each in crawls):
            raise UsageError("This crawl is still running. Sign it off when it has ended.")
        return self._decide("signed off", None, by, note)

    def reopen(self, by: str = "", note: str = "") -> Decision:
        if not self.signed_off:
            raise UsageError("This crawl is not signed off.")
        return self._decide("reopened", None, by, note)

    def _decide(self, outcome: Outcome, url: str | None, by: str, note: str) -> Decision:
        if self.signed_off and outcome != "reopened":
            raise UsageError("This crawl is signed off. Reopen its review first.")
        page = self.page(url) if url is not None else None
        verdict = self.standing if page is None else " ".join(page.complaints[:1])
        decision = reviews.decide(
            self._notes, self.source, outcome, page.url if page else None, by, note, verdict
        )
        self.history.insert(0, decision)
        return decision

    def _decisions(self) -> dict[str, Decision]:
        return {each.page: each for each in reversed(self.history) if each.page}

    def _reviewed(self, page: Page, decisions: dict[str, Decision]) -> ReviewedPage:
        return ReviewedPage(
            page.url, page.title, self._checks_by_page.get(page.url, []), decisions.get(page.url)
        )

    @cached_property
    def _checks(self) -> list[DatedCheck]:
        return Results(self._notes.archive.catalog).dated((self.first, self.last))

    @cached_property
    def _checks_by_page(self) -> dict[str, list[PageCheck]]:
        by_page = defaultdict(list)
        for each in self._checks:
            by_page[each.check.url].append(each.check)
        return by_page

    @cached_property
    def _checked(self) -> dict[str, Page]:
        return self._pages.among(self._checks_by_page, self.source)
