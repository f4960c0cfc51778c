"""How a visit ended, in the words of the crawl's reports."""

from http.client import responses

from webkeep.crawl.messages import Visit
from webkeep.extract.response import HTML_TYPES
from webkeep.frontier.entry import Change, Entry, Outcome, State
from webkeep.frontier.history import CrawlRecord, History, Problem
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
_REMEDIES = {
    Cause.NO_SUCH_HOST.value: "Check the spelling and your network.",
    Cause.NO_CONNECTION.value: "Check the address and that the site is up, or name a proxy with --proxy.",
    Cause.TIMEOUT.value: "Try later, or allow more time with --timeout.",
    Cause.CERTIFICATE.value: "Name its authority with --ca-file, or skip the check with --insecure.",
    Cause.TLS.value: "Try the http:// address.",
    Cause.PROXY.value: "Check --proxy.",
    Cause.LOCAL_ADDRESS.value: "If you trust the site that led there, pass --allow-private.",
    Cause.ROBOTS.value: "If you have the owner's consent, pass --robots ignore.",
    Cause.ROBOTS_UNAVAILABLE.value: "Try later, or pass --robots ignore.",
    "401 Unauthorized": "Sign in with --user, --login or --cookies.",
    "403 Forbidden": "The site may need a login (--login) or its owner's consent.",
    "matches --exclude": "Loosen the pattern.",
}


def outcome_of(entry: Entry, visit: Visit, is_recrawl: bool) -> Outcome:
    change = _change(visit) if is_recrawl and visit.result.exchange else None
    return Outcome(*_outcome(entry, visit)[:-2], visit.result.zone, change)


def _change(visit: Visit) -> Change | None:
    earlier, status = visit.earlier, visit.result.status
    if visit.held:
        return Change.UNCHANGED if visit.held.confirmation else Change.NOT_DUE
    if earlier is None or earlier.status >= 400:
        return Change.NEW if status < 400 else None
    if status >= 400:
        return Change.GONE if status in (404, 410) else None
    is_same = earlier.location == visit.found.redirect if earlier.location else earlier.digest == visit.digest
    return Change.UNCHANGED if is_same and earlier.status == status else Change.CHANGED


def _outcome(entry: Entry, visit: Visit) -> Outcome:
    failure, status = visit.result.failure, visit.result.status
    if visit.refusal:
        return Outcome(State.SKIPPED, reason=visit.refusal.refusal, detail=visit.refusal.detail)
    if visit.result.exchange is None:
        assert failure
        state = _STATE_BY_CAUSE.get(failure.cause, State.FAILED)
        return Outcome(state, reason=failure.cause.value, detail=failure.detail or None)
    is_html = visit.media_type in HTML_TYPES
    if status >= 400:
        if entry.discovery.kind is Kind.SITEMAP and entry.discovery.via is None:
            return Outcome(State.DONE, status, is_html)  # Its address was only our guess.
        state = State.DEAD if status < 500 and not retry.may_pass(visit.result) else State.FAILED
        return Outcome(state, status, is_html, f"{status} {responses.get(status, '')}".strip())
    if failure:
        return Outcome(State.PARTIAL, status, is_html, f"cut short: {failure.cause.value}", failure.detail)
    if visit.found.problem:
        return Outcome(State.PARTIAL, status, is_html, "not searched for links", visit.found.problem)
    if visit.found.cut_short:
        return Outcome(State.PARTIAL, status, is_html, visit.found.cut_short)
    if target := visit.found.redirect:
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
    remedy = _REMEDIES.get(problem.reason or "", "Check the address in a browser.")
    seed = f"{problem.found_on} (then {problem.url})" if problem.found_on else problem.url
    return f"Cannot archive {seed}: {problem.reason}{detail}. {remedy}"
