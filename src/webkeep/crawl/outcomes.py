"""How a URL ended, in the words of the crawl's reports."""

from http.client import responses

from webkeep.archive.archive import Archive
from webkeep.crawl.messages import Parsed
from webkeep.crawl.remedies import CHECK_IT, remedy_for
from webkeep.extract.response import HTML_TYPES
from webkeep.frontier.entry import Change, Discovery, Entry, Finished, Outcome, State
from webkeep.frontier.history import CrawlRecord, History, Problem
from webkeep.frontier.log import LogLine
from webkeep.model import clock
from webkeep.model.exchange import Cause
from webkeep.model.links import Kind
from webkeep.policy import retry
from webkeep.policy.scope import MAX_REDIRECTS

_ENDLESS_REDIRECTS = "endless redirects"
_BAD_REDIRECT = "redirect to no web address"
_STATE_BY_CAUSE = {
    Cause.ROBOTS: State.SKIPPED,
    Cause.LOCAL_ADDRESS: State.SKIPPED,
    Cause.ENDLESS: State.SKIPPED,
    Cause.NO_SUCH_HOST: State.DEAD,
    Cause.BAD_URL: State.DEAD,
}
_RULES = {Cause.ROBOTS: "robots.txt", Cause.LOCAL_ADDRESS: "address guard", Cause.ENDLESS: "endless response"}


def outcome_of(entry: Entry, parsed: Parsed, is_recrawl: bool) -> Outcome:
    result = parsed.fetched.result
    change = _change(parsed) if is_recrawl and result.exchange else None
    return Outcome(*_outcome(entry, parsed)[:-2], result.zone, change)


def log_line_of(parsed: Parsed, finished: Finished | None = None) -> LogLine:
    """Without `finished`, for an exchange that is only stored."""
    fetched, packed = parsed.fetched, parsed.packed
    if finished is None:
        assert packed
        entry = Entry(0, packed.description.url, fetched.origin or Discovery(Kind.ASSET, hops=None))
        finished = Finished(entry, Outcome(State.DONE, fetched.result.status))
    if packed is None:
        return LogLine.of(*finished)
    about = packed.description
    took = (fetched.ended - about.time) * 1000 // clock.SECOND if fetched.ended else None
    response = (about.size, parsed.media_type, about.digest, took, packed.asked.method)
    return LogLine.of(*finished, about.time, about.status, response)


def _change(parsed: Parsed) -> Change | None:
    fetched = parsed.fetched
    earlier, status = fetched.earlier, fetched.result.status
    if fetched.prior:
        return Change.UNCHANGED if fetched.prior.confirmation else Change.NOT_DUE
    if earlier is None or earlier.status >= 400:
        return Change.NEW if status < 400 else None
    if status >= 400:
        return Change.GONE if status in (404, 410) else None
    is_same = (
        earlier.location == parsed.found.redirect if earlier.location else earlier.digest == parsed.digest
    )
    return Change.UNCHANGED if is_same and earlier.status == status else Change.CHANGED


def _outcome(entry: Entry, parsed: Parsed) -> Outcome:
    result = parsed.fetched.result
    failure, status = result.failure, result.status
    if result.exchange is None:
        assert failure
        cause, detail = failure.cause, failure.detail or None
        state = _STATE_BY_CAUSE.get(cause, State.FAILED)
        return Outcome(state, reason=cause.value, detail=detail, rule=_RULES.get(cause))
    is_html = parsed.media_type in HTML_TYPES
    if status >= 400:
        is_guessed = (
            status < 500 and (entry.discovery.hops or "").endswith("X") and not retry.may_pass(result)
        )
        if is_guessed or (entry.discovery.kind is Kind.SITEMAP and entry.discovery.via is None):
            return Outcome(State.DONE, status, is_html)  # Its address was only our guess.
        state = State.DEAD if status < 500 and not retry.may_pass(result) else State.FAILED
        return Outcome(state, status, is_html, f"{status} {responses.get(status, '')}".strip())
    if failure:
        return Outcome(State.PARTIAL, status, is_html, f"cut short: {failure.cause.value}", failure.detail)
    if parsed.found.problem:
        return Outcome(State.PARTIAL, status, is_html, "not searched for links", parsed.found.problem)
    if parsed.found.cut_short:
        return Outcome(State.PARTIAL, status, is_html, parsed.found.cut_short)
    if target := parsed.found.redirect:
        redirects = (*entry.discovery.redirects, entry.url)
        # Coming back once is how a site checks for its cookie. Twice is a loop.
        if len(redirects) > MAX_REDIRECTS or redirects.count(target) > 1:
            return Outcome(State.DEAD, status, is_html, _ENDLESS_REDIRECTS)
    elif status in (301, 302, 303, 307, 308):
        return Outcome(State.DEAD, status, is_html, _BAD_REDIRECT)
    return Outcome(State.DONE, status, is_html)


def seed_complaints(history: History, crawl: CrawlRecord) -> list[str]:
    """For each seed that was not archived, one line with the cause and the remedy."""
    lost = history.problems(crawl, [State.DEAD, State.FAILED, State.SKIPPED], seeds_only=True)
    return list(map(_complaint, lost))


def _complaint(problem: Problem) -> str:
    detail = f" ({problem.detail})" if problem.detail else ""
    remedy = remedy_for(problem.url, problem.reason, problem.detail) or CHECK_IT
    seed = f"{problem.found_on} (then {problem.url})" if problem.found_on else problem.url
    return f"Cannot archive {seed}: {problem.reason}{detail}. {remedy}"


def has_answered(archive: Archive, url: str) -> bool:
    return any(capture.status < 400 for capture in archive.versions(url, clock.now(), 1))
