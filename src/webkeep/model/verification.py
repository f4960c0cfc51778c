"""What a check of the copy has found, and its verdict."""

from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from webkeep.model.reasons import Substitute
from webkeep.model.units import count_of, format_list

WALK = "walk"
_SUBSTITUTES: dict[str, str] = {
    Substitute.BLOCK_PAGE: "a block page",
    Substitute.SIGN_IN: "a sign-in page",
    Substitute.SAME_PAGE: "the same short page",
}
_SCREENS = {"dense": "high-density"}


@dataclass
class PageCheck:
    url: str
    captured: int = 0
    view: str = ""
    """Another screen than the usual one, or the walk that began here."""
    missing: list[str] = field(default_factory=list)
    """What a visitor would have been given, and a reader is not."""
    causes: dict[str, str] = field(default_factory=dict)
    remedies: dict[str, str] = field(default_factory=dict)
    """The cause and the remedy, by the URL in `missing`."""
    excused: dict[str, str] = field(default_factory=dict)
    """What else it lacks, and why that is no fault."""
    patched: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """What a reader sees go wrong."""
    new_errors: list[str] = field(default_factory=list)
    other_errors: list[str] = field(default_factory=list)
    """Those that it had at capture too, or of which that is not known."""
    failed_actions: list[str] = field(default_factory=list)
    """Those that loaded something at capture, and whose control cannot be worked now."""
    text_likeness: float | None = None
    picture_likeness: float | None = None
    problem: str | None = None
    used: list[str] = field(default_factory=list, repr=False)
    basis: str = field(default="", repr=False)
    """A digest of what answered each of `used`. While that stays the same, so does the result."""
    picture: bytes | None = field(default=None, repr=False)

    @property
    def is_broken(self) -> bool:
        return bool(self.missing or self.faults or self.new_errors or self.failed_actions or self.problem)

    @property
    def is_a_walk(self) -> bool:
        return self.view.startswith(WALK)

    @property
    def name(self) -> str:
        if self.is_a_walk:
            return f"a click-through test from {self.url}"
        return f"{self.url} on a {_SCREENS.get(self.view, self.view)} screen" if self.view else self.url

    def complaints(self) -> list[str]:
        def lacks(url: str) -> str:
            return f"missing {url}" + (
                f", since {self.causes[url]}. {self.remedies[url]}" if url in self.causes else ""
            )

        return [
            *self.faults,
            *map(lacks, self.missing),
            *(f"new script error: {error}" for error in self.new_errors),
            *(f"cannot {action}" for action in self.failed_actions),
            *filter(None, [self.problem]),
        ]

    def as_json(self) -> dict[str, object]:
        return {
            name: value for name, value in asdict(self).items() if name not in ("picture", "used", "basis")
        }


def without_repeats(found: list[PageCheck]) -> list[PageCheck]:
    """Each fault once for its page, whichever screens show it.

    What a walk lacked on a page that has its own check is no fault of the page where it began.
    """
    placed = {url for each in found if not each.is_a_walk for url in each.missing}
    said: set[tuple[str, str, str]] = set()
    pared = list(found)
    for index, check in sorted(enumerate(found), key=lambda each: bool(each[1].view)):
        new: dict[str, Any] = {}
        for name in ("missing", "faults", "new_errors", "failed_actions"):
            lines = [line for line in getattr(check, name) if not (check.is_a_walk and line in placed)]
            new[name] = [line for line in lines if (check.url, name, line) not in said]
            said.update((check.url, name, line) for line in lines)
        pared[index] = replace(check, **new)
    return pared


@dataclass
class Verification:
    time: int
    records: int = 0
    damage: list[str] = field(default_factory=list)
    lost: dict[str, str | None] = field(default_factory=dict)
    """URLs that were captured and are gone, each with the page that held it."""
    restored: list[str] = field(default_factory=list)
    withheld: dict[str, str] = field(default_factory=dict)
    """Pages in whose place the site sent another, each with the reason."""
    was_shut_out: bool = False
    """Whether they show that the crawl was blocked, or that its session was not accepted."""
    total_pages: int | None = None
    """How many pages the copy has, whether checked or not. None if that is not known."""
    cut_short: int = 0
    """Pages that the crawl did not explore to their end."""
    held_back: dict[str, str] = field(default_factory=dict)
    """Pages where the crawl held back a POST that may load their content, each with the view that it had."""
    forbidden: int = 0
    """Pages that the site links to, and that its robots.txt kept the crawl from."""
    is_incomplete: bool = False
    """Whether a crawl has more to fetch."""
    pages: list[PageCheck] = field(default_factory=list)
    unchanged: int = 0
    """How many of `pages` are results reused from an earlier run."""
    is_outdated: bool = False
    """Whether the archive has changed since."""

    @property
    def broken_pages(self) -> list[PageCheck]:
        return [page for page in self.pages if page.is_broken]

    @property
    def faults_by_page(self) -> list[PageCheck]:
        """Those of `broken_pages` that have something of their own to say."""
        return [page for page in without_repeats(self.pages) if page.is_broken]

    @property
    def is_broken(self) -> bool:
        return bool(self.damage or self.lost or self.was_shut_out or self.broken_pages)

    @property
    def opened(self) -> int:
        return len({page.url for page in self.pages if not page.is_a_walk})

    @property
    def is_whole(self) -> bool:
        """Whether it may speak for all of the copy."""
        covers_all = self.total_pages is not None and self.opened >= self.total_pages
        return covers_all and not (self.is_incomplete or self.is_outdated or self.withheld)

    def verdict(self, where: str = " in replay") -> str:
        """One sentence, which claims no more than was checked."""
        opened, walks = self.opened, sum(page.is_a_walk for page in self.pages)
        on_screens = len({page.url for page in self.pages if page.view and not page.is_a_walk})
        if self.total_pages is None or opened >= self.total_pages:
            pages = f"all {opened:,} pages" if self.total_pages and opened > 1 else count_of(opened, "page")
        else:
            pages = f"{opened:,} of {count_of(self.total_pages, 'page')}"
        covered = [f"{pages} opened{where}"]
        covered += [f"{on_screens:,} also at other screen sizes"] * bool(on_screens)
        covered += [count_of(walks, "click-through test")] * bool(walks)
        limits = [f"not every control was tried on {count_of(self.cut_short, 'page')}"] * bool(self.cut_short)
        checked = {page.url for page in self.pages if page.view in ("", self.held_back.get(page.url))}
        if unchecked := len(self.held_back.keys() - checked):
            limits.append(f"a control's request was held back on {count_of(unchecked, 'unchecked page')}")
        limits += [f"robots.txt kept {count_of(self.forbidden, 'linked page')} out"] * bool(self.forbidden)
        limits += ["a crawl is incomplete"] * self.is_incomplete
        withheld = [
            f"{_SUBSTITUTES[reason]} in place of {count_of(count, 'page')}"
            for reason, count in Counter(self.withheld.values()).items()
        ]
        if withheld and not self.was_shut_out:
            limits.insert(0, f"the site sent {format_list(withheld)}")
        if self.is_broken:
            faulty = len({page.url for page in self.faults_by_page})
            found = [f"faults on {count_of(faulty, 'page')}"] * bool(faulty)
            found += ["damaged files"] * bool(self.damage)
            found += [count_of(len(self.lost), "lost URL")] * bool(self.lost)
            found += withheld * self.was_shut_out
            lead = f"The copy is broken, with {format_list(found)}"
        else:
            lead = "The copy works" if self.is_whole else "No fault was found"
        but = f", {'and' if self.is_broken else 'but'} {format_list(limits)}" if limits else ""
        return f"{lead}{but} ({', '.join(covered)})."

    def summary(self) -> dict[str, object]:
        names = ("records", "damage", "lost", "restored", "total_pages", "cut_short", "is_incomplete")
        more = ("withheld", "was_shut_out", "forbidden", "held_back")
        return {name: getattr(self, name) for name in (*names, *more)}
