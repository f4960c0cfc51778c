"""A crawl's report, as text and as JSON."""

from collections.abc import Sequence
from typing import Any

from webkeep.cli.output import command_line, say
from webkeep.crawl.remedies import remedy_for
from webkeep.frontier.entry import Change, State
from webkeep.frontier.history import Report
from webkeep.frontier.traps import PARKED
from webkeep.model import clock
from webkeep.model.address import Address
from webkeep.model.units import count_of, format_size
from webkeep.model.verdict import Verdict
from webkeep.model.verification import Verification

_MOST_COMPLAINTS = 20
_HEADINGS = {
    State.DEAD: "Dead links",
    State.FAILED: "Failed",
    State.PARTIAL: "Partial",
    State.SKIPPED: "Skipped",
}


def print_report(report: Report, mobile: Sequence[Verdict] = ()) -> None:
    held = [count_of(report.pages, "page"), count_of(report.other_files, "other file")]
    if report.redirects:
        held.append(count_of(report.redirects, "redirect"))
    say(f"  {'Captured':12}{', '.join(held)}; {format_size(report.stored_bytes)} added to the archive")
    if report.changes:
        say(f"  {'Changes':12}{report.changes_in_words()}")
    if rendered := report.rendered.in_words():
        say(f"  {'Browser':12}{rendered}")
    if report.sent:
        say(f"  {'Sent':12}{report.sent_in_words()}")
    methods = {each.method or f"unknown, since {each.evidence}": each for each in reversed(mobile)}
    for index, (method, verdict) in enumerate(reversed(methods.items())):
        elsewhere = f", at {verdict.mobile_url}" * (method == "separate")
        say(f"  {'' if index else 'Mobile':12}{method}: {verdict.url}{elsewhere}")
    if not report.count(State.DEAD):
        say(f"  {_HEADINGS[State.DEAD]:12}none")
    for state, heading in _HEADINGS.items():
        for index, tally in enumerate(tally for tally in report.problems if tally.state is state):
            example = tally.example if len(tally.example) < 100 else tally.example[:97] + "..."
            such_as = ", such as" if tally.urls > 1 else ":"
            say(f"  {'' if index else heading:12}{tally.urls:,} \u00d7 {tally.reason}{such_as} {example}")
    if report.pending:
        say(f"  {'Pending':12}{count_of(report.pending, 'URL')}")


def print_findings(found: Verification, most: int | None = None) -> None:
    """What was patched, and each broken page with what is wrong there."""
    patched = [*found.restored, *(url for page in found.pages for url in page.patched)]
    for url in list(dict.fromkeys(patched))[:most]:
        say(f"Patched: {url}")
    for reason in dict.fromkeys(found.withheld.values()):
        pages = [url for url, its_reason in found.withheld.items() if its_reason == reason]
        say(f"Not captured, since {reason}. {remedy_for(pages[0], reason)}")
        _print_some(pages, most)
    for page in found.faults_by_page[:most]:
        say(f"Broken: {page.name}")
        _print_some(page.complaints(), most)


def _print_some(lines: Sequence[str], most: int | None) -> None:
    for line in lines[: most or _MOST_COMPLAINTS]:
        say(f"    {line}")
    if (more := len(lines) - (most or _MOST_COMPLAINTS)) > 0:
        say(f"    and {more:,} more")


def print_next_steps(report: Report, archive: Address) -> None:
    steps = {}
    if report.pages or report.other_files:
        steps[command_line(archive, "serve", "--open")] = "read it in your browser"
        steps[command_line(archive, "verify")] = "check the whole copy"
        steps[command_line(archive, "list")] = "list what was captured"
    if report.problems or report.pending:
        steps[command_line(archive, "status", "--show", "all")] = "list what was not captured, and why"
        steps[command_line(archive, "why", "URL")] = "find out why a URL is missing, and how to get it"
    if report.sent:
        steps[command_line(archive, "status", "--show", "sent")] = "list the POST requests that pages sent"
    if any(report.changes.get(change) for change in (Change.NEW, Change.CHANGED, Change.GONE)):
        steps[command_line(archive, "status", "--show", "changed")] = (
            "list what has changed (or --show new, --show gone)"
        )
    if any(tally.reason == PARKED for tally in report.problems):
        steps[command_line(archive, "traps")] = "list what was skipped as endless, and why"
    if steps:
        say("Next:")
    for command, purpose in steps.items():
        say(f"  {command:{max(map(len, steps))}}  # {purpose}")


def report_as_json(report: Report) -> dict[str, Any]:
    crawl = report.crawl
    return {
        "crawl": crawl.name,
        "state": crawl.state,
        "reason": crawl.reason,
        "seeds": crawl.seeds,
        "came_with": crawl.came_with,
        "started": clock.iso(crawl.started),
        "ended": clock.iso(crawl.ended) if crawl.ended else None,
        "pages": report.pages,
        "other_files": report.other_files,
        "redirects": report.redirects,
        "stored_bytes": report.stored_bytes,
        "pending": report.pending,
        "changes": report.changes,
        "sent": report.sent,
        "browser": report.rendered._asdict(),
        **{state.value: report.count(state) for state in _HEADINGS},
        "problems": [tally._asdict() for tally in report.problems],
    }
