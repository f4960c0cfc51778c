"""The library's pages for crawls: start, watch, stop, resume, rule on parked patterns, and save one page."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import Response

from webkeep import urls
from webkeep.crawl.outcomes import seed_complaints
from webkeep.frontier.entry import PENDING, State
from webkeep.frontier.history import CrawlRecord, History
from webkeep.frontier.traps import Ruling, Traps
from webkeep.model.errors import UsageError, WebkeepError
from webkeep.model.exchange import Zone
from webkeep.model.settings import Settings
from webkeep.model.units import parse_count, parse_duration
from webkeep.replay.nearby import similar_urls
from webkeep.status import (
    cluster_runs,
    cluster_workers,
    current_crawls,
    is_stopping,
    request_stop,
    seeds_of,
)
from webkeep.web.context import Call, named_url, redirect, route
from webkeep.web.render import page

_LISTED = 200
_SAVING_PATIENCE = 25
_RULINGS = {"allow": Ruling.ALLOWED, "block": Ruling.BLOCKED, "forget": None}


def _list(call: Call, status: int = 200, problem: str | None = None) -> Response:
    crawls, workers = current_crawls(call.archive)[::-1], cluster_workers(call.archive)
    return page(
        call, "crawls.html", status, crawls=crawls, workers=workers, form=call.form(), problem=problem
    )


def _start(call: Call) -> Response:
    form = call.form()
    try:
        job = call.services.jobs.start(form.get("urls", "").split(), _settings(form))
        return _to_crawl(call, job.name.result())
    except WebkeepError as error:
        return _list(call, 400, str(error))


def _settings(form: dict[str, str]) -> Settings:
    chosen: dict[str, Any] = {name: form[name] for name in ("scope", "robots", "browser") if form.get(name)}
    for name in ("depth", "max_pages"):
        if text := form.get(name):
            chosen[name] = parse_count(text, most_digits=9)
    if text := form.get("max_time"):
        chosen["max_time"] = parse_duration(text)
    return Settings(exclude=form.get("exclude", "").split(), **chosen)


def _report(call: Call) -> Response:
    crawl, history = _named(call), History(call.archive.catalog)
    shown = call.query.get("show")
    states = PENDING if shown == "pending" else [state for state in State if state == shown]
    problems = history.problems(crawl, states, reason=call.query.get("reason"))
    return page(
        call,
        "crawl.html",
        report=history.report(crawl),
        complaints=seed_complaints(history, crawl)[:_LISTED],
        error=call.services.jobs.error_of(crawl.name),
        is_stopping=is_stopping(call.archive, crawl),
        run=cluster_runs(call.archive).get(crawl.id),
        workers=cluster_workers(call.archive),
        listed=list(islice(problems, _LISTED + 1)),
        most_listed=_LISTED,
    )


def _stop(call: Call) -> Response:
    crawl = _named(call)
    request_stop(call.archive, crawl)
    return _to_crawl(call, crawl.name)


def _resume(call: Call) -> Response:
    crawl = _named(call)
    if crawl.settings is None:
        raise UsageError("Credentials and the like are not stored. Start this crawl again in the same way.")
    job = call.services.jobs.start(seeds_of(call.archive, crawl), Settings(**crawl.settings))
    return _to_crawl(call, job.name.result())


def _save(call: Call) -> Response:
    """A stranger's page may have named the address, so it may be local only on a host already archived."""
    seed = named_url(call.form().get("url", ""))
    known = {urls.host_of(each.url) for each in similar_urls(call.archive, seed.url)}
    seed = seed if urls.host_of(seed.url) in known else replace(seed, reach=Zone.PUBLIC)
    job = call.services.jobs.start([seed], Settings(scope="page"))
    with suppress(TimeoutError):
        if not job.summary.result(_SAVING_PATIENCE).seed_errors:
            return redirect(f"{call.place.prefix}/web/{seed.url}", status=303)
    return _to_crawl(call, job.name.result())


def _traps(call: Call, status: int = 200, problem: str | None = None) -> Response:
    traps = Traps(call.archive.catalog).all()
    watched = [trap for trap in traps if trap.state is Ruling.WATCHED]
    others = [trap for trap in traps if trap.state is not Ruling.WATCHED]
    values = {"traps": others, "watched": watched, "most": _LISTED, "freed": call.number("freed", 0)}
    return page(call, "traps.html", status, problem=problem, **values)


def _rule(call: Call) -> Response:
    form = call.form()
    try:
        if form.get("ruling") not in _RULINGS:
            raise UsageError("Choose to allow, block or forget the pattern.")
        freed = Traps(call.archive.catalog).rule(form.get("pattern", ""), _RULINGS[form["ruling"]])
    except UsageError as error:
        return _traps(call, 400, str(error))
    query = f"?freed={freed}" if freed else ""
    return redirect(f"{call.place.prefix}/traps{query}", status=303)


def _named(call: Call) -> CrawlRecord:
    name = call.request.path_params["name"]
    for crawl in current_crawls(call.archive):
        if crawl.name == name:
            return crawl
    raise HTTPException(404, "This archive has no such crawl.")


def _to_crawl(call: Call, name: str) -> Response:
    return redirect(f"{call.place.prefix}/crawls/{name}", status=303)


ROUTES = [
    route("/crawls", _list),
    route("/crawls", _start, ("POST",)),
    route("/crawls/{name}", _report),
    route("/crawls/{name}/stop", _stop, ("POST",)),
    route("/crawls/{name}/resume", _resume, ("POST",)),
    route("/traps", _traps),
    route("/traps", _rule, ("POST",)),
    route("/save", _save, ("POST",)),
]
