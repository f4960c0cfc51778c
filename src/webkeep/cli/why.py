"""The `why` command."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from webkeep.cli.common import DEFAULT_ARCHIVE, ArchivePath, AsJson
from webkeep.cli.filters import ByCrawl
from webkeep.cli.output import command_line, print_json, request_in_words, say
from webkeep.model import clock
from webkeep.model.address import Address
from webkeep.model.errors import UsageError
from webkeep.model.exchange import Cause
from webkeep.model.units import count_of, format_size

if TYPE_CHECKING:
    from webkeep.frontier.history import CrawlRecord
    from webkeep.frontier.log import LogLine
    from webkeep.frontier.why import Finding, Hop, Met, Render, Unmet

_HOPS_AT_EACH_END = 6
_EVERY_PAGE = "To open every page that runs scripts, pass --browser auto."
_NOT_RENDERED = {
    "skipped": ("Not rendered: it looks like pages in which the browser found nothing new.", _EVERY_PAGE),
    "unchanged": (
        "Not rendered again: it and its scripts are unchanged.",
        "To render it anyway, pass --no-reuse.",
    ),
    "unneeded": ("Not rendered: it has no scripts that need it.", None),
    "unrecorded": ("This crawl stored no rendering of it.", None),
    "waiting": ("It is waiting to be rendered.", "Run the crawl's command again to resume it."),
    "off": (
        "Not rendered: the crawl ran without a browser.",
        "To run its scripts, leave out --browser never.",
    ),
}
_ROOT_NOTES = {
    "robots.txt": " (read on every site)",
    "guess": " (where sitemaps usually are)",
    "probe": " (to see what phones are sent)",
}


def why(
    url: Annotated[str, Argument(metavar="URL", help="The URL to explain.")],
    archive: ArchivePath = DEFAULT_ARCHIVE,
    crawl: ByCrawl = None,
    as_json: AsJson = False,
) -> None:
    """Explain why a URL was or was not captured, and how to get it.

    Example: webkeep why example.org/private/report.pdf
    """
    from webkeep.archive.archive import Archive
    from webkeep.frontier.why import latest_to_meet, spellings_of, unmet
    from webkeep.status import current_crawls

    spellings = spellings_of(url)
    with Archive(archive) as opened:
        crawls = [each for each in current_crawls(opened) if crawl in (None, each.name)]
        if crawl is not None and not crawls:
            raise UsageError(f"This archive has no crawl named '{crawl}'. 'webkeep status' lists them.")
        if not (met := latest_to_meet(opened, crawls, spellings)):
            _print_unmet(unmet(opened, crawls, spellings), crawl, archive, as_json)
        elif as_json:
            findings = [_as_json(each, met.crawl, archive) for each in met.findings]
            print_json({"url": met.url, "crawl": met.crawl.name, "findings": findings})
        else:
            if "#" in spellings[0] and "#" not in met.url:
                say(f"No crawl saw the route #{spellings[0].partition('#')[2]}. This is about its page.\n")
            _print_met(met, crawls, archive)


def _print_met(met: "Met", crawls: "list[CrawlRecord]", archive: Address) -> None:
    crawl = met.crawl
    later = [each.name for each in crawls if each.identity == crawl.identity and each.id > crawl.id]
    for index, finding in enumerate(met.findings):
        line = finding.line
        say("\n" * bool(index) + request_in_words(line.method, line.url, line.device))
        _section("Outcome", _outcome(line, crawl), finding.location and f"It redirects to {finding.location}")
        _section("Rule", line.rule)
        is_repeated = index and finding.path == met.findings[index - 1].path
        _section("Path", *["The same."] if is_repeated else _path(finding.path))
        _section("Browser", *(_browser(each, line, crawl)[0] for each in finding.renders))
        _section("To change", *_remedies(finding, crawl, archive))
        if not index:
            _section("Crawl", crawl.name, f"The later crawl {later[-1]} has not seen it." if later else None)


def _section(heading: str, *lines: str | None) -> None:
    from webkeep.cli.log_formats import on_one_line

    for index, text in enumerate(filter(None, lines)):
        say(f"  {'' if index else heading:12}{on_one_line(text)}")


def _outcome(line: "LogLine", crawl: "CrawlRecord") -> str:
    reason = (line.reason or "") + f" ({line.detail})" * bool(line.detail)
    when = f"{clock.to_datetime(line.time):%Y-%m-%d %H:%M:%S} UTC" if line.time else None
    size = None if line.size is None else format_size(line.size)
    response = ", ".join(filter(None, (f"status {line.status}", line.media_type, size, when)))
    match line.state:
        case "queued" if crawl.state == "running":
            return "Queued. The crawl has not got to it yet."
        case "queued":
            return f"Still queued when the crawl stopped: {line.detail or crawl.reason or 'it was cut off'}."
        case "done" if line.reason == "not due":
            return "Not fetched: it was not due, so its earlier capture is used."
        case "done" if line.status:
            return f"Captured: {response}" + f" ({reason})" * bool(reason) + "."
        case "done" if "#" in line.url:
            return "It is a route of a single-page app, so there is no separate file to fetch."
        case "done":
            return "It gave no answer, so the crawl switched between http and https."
        case "sent":
            return f"A page sent it a {line.reason} request ({line.detail})."
        case "partial":
            return f"Captured, but {reason}" + f": {response}" * bool(line.status) + "."
    return f"{'Dead link' if line.state == 'dead' else line.state.capitalize()}: {reason}."


def _path(hops: "list[Hop]") -> list[str]:
    from webkeep.frontier.why import ROOTS

    width = max(len(hop.kind) for hop in hops)
    lines = [f"{hop.kind:{width}}  {hop.url}{_ROOT_NOTES.get(hop.kind, '')}" for hop in hops]
    if (hidden := len(lines) - 2 * _HOPS_AT_EACH_END) > 1:
        lines[_HOPS_AT_EACH_END:-_HOPS_AT_EACH_END] = [
            f"({count_of(hidden, 'more step')}, which --json lists)"
        ]
    return lines if hops[0].kind in ROOTS else ["(the earlier steps were not recorded)", *lines]


def _browser(render: "Render", line: "LogLine", crawl: "CrawlRecord") -> tuple[str, str | None]:
    """What it did, and the remedy."""
    from webkeep.crawl.remedies import remedy_for

    size = "At a phone's size: " * (render.device != line.device)
    if render.problem:
        remedy = remedy_for(line.url, render.problem) or "To save the rest, browse it in `webkeep record`."
        return f"{size}Rendered in part: {render.problem}.", remedy
    if render.state == "rendered":
        found = {True: ", which brought more URLs", False: ", which brought no new URL", None: ""}
        return f"{size}Rendered{found[render.found_more]}.", None
    is_off = crawl.state == "finished" or (crawl.settings or {}).get("browser") == "never"
    text, advice = _NOT_RENDERED["off" if render.state == "waiting" and is_off else render.state]
    return size + text, None if render.state == "waiting" and crawl.state == "running" else advice


def _remedies(finding: "Finding", crawl: "CrawlRecord", archive: Address) -> list[str]:
    from webkeep.crawl.remedies import remedy_for, remedy_for_waiting

    line, command = finding.line, partial(command_line, archive)
    if line.state != "queued":
        own = remedy_for(line.url, line.reason, line.detail, line.rule, crawl.seeds, command)
    elif crawl.state == "running":
        own = f"Watch for it with: {command('log', crawl.name, '--follow', '--url', line.url)}"
    else:
        own = remedy_for_waiting(crawl.reason or "")
    return list(
        dict.fromkeys(filter(None, (own, *(_browser(each, line, crawl)[1] for each in finding.renders))))
    )


def _as_json(finding: "Finding", crawl: "CrawlRecord", archive: Address) -> dict[str, object]:
    from webkeep.cli.log_formats import as_row

    return as_row(finding.line) | {
        "location": finding.location,
        "path": [hop._asdict() for hop in finding.path],
        "browser": [render._asdict() for render in finding.renders],
        "remedies": _remedies(finding, crawl, archive),
    }


def _print_unmet(unmet: "Unmet", named: str | None, archive: Address, as_json: bool) -> None:
    url, crawl, refusal, capture, near_misses, above = unmet
    remedies = _ways_to_meet(unmet, archive)
    if as_json:
        is_in_scope = refusal in (None, Cause.ROBOTS.value) if crawl else None
        about = {"is_in_scope": is_in_scope, "is_captured": bool(capture), "refusal": refusal}
        advice = {"skipped_above": above and above.url, "near_misses": near_misses, "remedies": remedies}
        print_json({"url": url, "crawl": None, "findings": []} | about | advice)
        return
    say(url)
    held = capture and f"The archive does have a capture of it, from {capture.date:%Y-%m-%d}."
    _section(
        "Outcome", f"Crawl {named} never saw this URL." if named else "No crawl has seen this URL.", held
    )
    if crawl:
        unlinked = "has it in scope, but found no link to it" + " so far" * (crawl.state != "finished")
        verdict = f"would skip a link to it: {refusal}" if refusal else unlinked
        guess = "Its options are not stored, so this assumes the default scope." * (crawl.settings is None)
        _section("Scope", f"Crawl {crawl.name} {verdict}.", guess)
    _section("Above it", above and f"{above.url} was skipped: {above.reason}.")
    _section("Similar", *near_misses)
    _section("To change", *remedies)


def _ways_to_meet(unmet: "Unmet", archive: Address) -> list[str]:
    from webkeep.crawl.remedies import remedy_for, remedy_for_waiting

    url, crawl, refusal, *_ = unmet
    command, first = partial(command_line, archive), None
    if crawl and refusal:
        first = remedy_for(url, refusal, seeds=crawl.seeds, command=command)
    elif crawl and (above := unmet.skipped_above):
        first = remedy_for(above.url, above.reason, above.detail, above.rule, crawl.seeds, command)
    elif crawl and crawl.state == "incomplete":
        first = remedy_for_waiting(crawl.reason or "")
    elif crawl and crawl.state == "finished" and (crawl.settings or {}).get("browser") != "always":
        first = "If the link to it is made by a script, pass --browser always."
    can_be_alone = not url.startswith("ws") and refusal != Cause.ROBOTS.value
    alone = can_be_alone and f"To save just this URL: {command('crawl', url, '--scope', 'page')}"
    return [each for each in (first, alone) if each]
