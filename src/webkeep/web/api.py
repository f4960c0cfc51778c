"""The JSON API, which `docs/api.md` describes. The front door has checked its token."""

from dataclasses import asdict, replace
from typing import Any

from starlette.responses import JSONResponse, Response

from webkeep.crawl.outcomes import seed_complaints
from webkeep.curation import as_json
from webkeep.curation.watching import stage_of, watch
from webkeep.frontier.history import CrawlRecord, History
from webkeep.frontier.traps import Ruling, Traps
from webkeep.model.collection import Collection, SeedList, checked_settings
from webkeep.model.errors import UsageError
from webkeep.model.json_input import parse_json
from webkeep.restrictions.rules import AccessRule
from webkeep.status import current_crawls, request_stop
from webkeep.web import downloads, forms, reviewing
from webkeep.web.collections import collection_in, start_crawls
from webkeep.web.context import API, Call, route
from webkeep.web.crawls import crawl_in, run_again

_ROWS = 100
_PATIENCE = 5


def _sites(call: Call) -> Response:
    curation = call.services.curation
    curation.pages.update_within(_PATIENCE)
    holdings = curation.pages.sites(_ROWS + 1, call.offset(_ROWS))
    return _paged(call, "sites", list(map(as_json.site, curation.overview.sites(holdings))))


def _collections(call: Call) -> Response:
    return JSONResponse({"collections": list(map(asdict, call.services.curation.collections.all()))})


def _collection(call: Call, status: int = 200, saved: Collection | None = None) -> Response:
    curation, collection = call.services.curation, saved or collection_in(call)
    curation.pages.update_within(_PATIENCE)
    labels = curation.collections.labels(collection.name)
    return JSONResponse(as_json.contents(curation.overview.contents_of(collection), labels), status)


def _save_collection(call: Call) -> Response:
    old, given = collection_in(call) if call.request.path_params else None, _given(call)
    collection = Collection.from_json((asdict(old) if old else {}) | given)
    saved = call.services.curation.collections.save(replace(collection, name=old.name if old else ""))
    call.services.scheduler.wake()
    return _collection(call, 200 if old else 201, saved)


def _remove_collection(call: Call) -> Response:
    call.services.curation.collections.remove(collection_in(call).name)
    return Response(status_code=204)


def _crawl_collection(call: Call) -> Response:
    names = start_crawls(call, collection_in(call), _given(call, title=str).get("title", ""))
    return JSONResponse({"crawls": names}, 202)


def _crawls(call: Call) -> Response:
    crawls = current_crawls(call.archive)[::-1][call.offset(_ROWS) :][: _ROWS + 1]
    return _paged(call, "crawls", [_in_brief(call, each) for each in crawls])


def _start(call: Call) -> Response:
    given = _given(call, urls=list, settings=dict, collection=str, title=str, fresh=bool)
    seed_list = SeedList(given.pop("urls", []), given.pop("settings", {}))
    return _named(
        call, call.services.jobs.start(seed_list.urls, checked_settings(seed_list.settings), **given)
    )


def _crawl(call: Call, status: int = 200, crawl: CrawlRecord | None = None) -> Response:
    crawl, history, jobs = crawl or crawl_in(call), History(call.archive.catalog), call.services.jobs
    report, error, check = history.report(crawl), jobs.error_of(crawl.name), jobs.check_of(crawl.name)
    figures = {name: getattr(report, name) for name in ("pages", "other_files", "pending", "stored_bytes")}
    return JSONResponse(
        _in_brief(call, crawl)
        | figures
        | as_json.watch(watch(call.archive, crawl))
        | {
            "problems": [each._asdict() for each in report.problems],
            "errors": seed_complaints(history, crawl)[:_ROWS] + [str(error)] * bool(error),
            "check": check
            and {name: getattr(check, name) for name in ("is_running", "patches", "done", "total", "error")},
        },
        status,
    )


def _stop(call: Call) -> Response:
    request_stop(call.archive, crawl_in(call))
    return _crawl(call, 202)


def _resume(call: Call) -> Response:
    crawl, changes = crawl_in(call), _given(call, settings=dict).get("settings", {})
    if fixed := set(changes) - {each.name for each in forms.RESUMABLE}:
        raise UsageError(f"'{min(fixed)}' cannot change within a crawl. Start a new one.")
    return _named(call, run_again(call, crawl, checked_settings(changes, crawl.settings)))


def _verify(call: Call) -> Response:
    reviewing.start_check(call, reviewing.review_in(call), _given(call, patch=bool).get("patch", False))
    return _review(call, 202)


def _review(call: Call, status: int = 200) -> Response:
    review = reviewing.review_in(call)
    pages, job = review.pages(_ROWS + 1, call.offset(_ROWS)), call.services.jobs.check_of(review.source)
    checking = {
        "is_checking": bool(job and job.is_running),
        "error": job.error if job and not job.is_running else None,
    }
    return JSONResponse(
        as_json.review(review, pages[:_ROWS]) | checking | {"has_more": len(pages) > _ROWS}, status
    )


def _decide(call: Call) -> Response:
    given = _given(call, outcome=str, url=str, by=str, note=str)
    reviewing.decide(
        reviewing.review_in(call),
        given.get("outcome"),
        given.get("url"),
        given.get("by", ""),
        given.get("note", ""),
    )
    return _review(call, 201)


def _block(call: Call) -> Response:
    Traps(call.archive.catalog).rule(_given(call, pattern=str).get("pattern", ""), Ruling.BLOCKED)
    return Response(status_code=204)


def _publication(call: Call) -> Response:
    name, publications = collection_in(call).name, call.services.curation.publications
    given = _given(call, signed_in=list, by=str)
    if call.request.method == "PUT":
        publications.publish(name, list(map(str, given.get("signed_in", ()))), given.get("by", ""))
    elif call.request.method == "DELETE":
        publications.withdraw(name, given.get("by", ""))
    return JSONResponse(as_json.publication(publications.of(name), publications.held_back(name)))


def _rules(call: Call) -> Response:
    rules = call.services.curation.rules
    trail = list(map(as_json.event, rules.trail()))
    return JSONResponse({"rules": list(map(as_json.rule, rules.in_force())), "trail": trail})


def _add_rule(call: Call) -> Response:
    rule = call.services.curation.restrictions.add(AccessRule.from_json(_given(call)))
    return JSONResponse(as_json.rule(rule), 201)


def _lift_rule(call: Call) -> Response:
    call.services.curation.rules.lift(call.request.path_params["id"], **_given(call, by=str, note=str))
    return Response(status_code=204)


def _in_brief(call: Call, crawl: CrawlRecord) -> dict[str, Any]:
    label, stage = call.services.curation.collections.label_of(crawl.name), stage_of(call.archive, crawl)
    is_checking = stage != "running" and call.services.jobs.is_at_work_on(crawl.name)
    return as_json.crawl(crawl, label, "checking" if is_checking else stage)


def _named(call: Call, name: str) -> Response:
    return _crawl(call, 202, call.services.curation.crawl_named(name))


def _paged(call: Call, name: str, rows: list[dict[str, Any]]) -> Response:
    return JSONResponse({name: rows[:_ROWS], "has_more": len(rows) > _ROWS})


def _given(call: Call, **kinds: type) -> dict[str, Any]:
    """The request's object. With `kinds`, it may have only those members."""
    try:
        given = parse_json(call.body or b"{}")
    except ValueError:
        given = None
    if not isinstance(given, dict):
        raise UsageError("The request's body must be a JSON object.")
    for name, value in given.items() if kinds else ():
        if not isinstance(value, kinds.get(name, ())):
            raise UsageError(
                f"'{name[:100]}' is unknown, or has the wrong type. The fields are: {', '.join(kinds)}."
            )
    return given


ROUTES = [
    route(f"{API}sites", _sites),
    route(f"{API}collections", _collections),
    route(f"{API}collections", _save_collection, ("POST",)),
    route(API + "collections/{name}", _collection),
    route(API + "collections/{name}", _save_collection, ("PATCH",)),
    route(API + "collections/{name}", _remove_collection, ("DELETE",)),
    route(API + "collections/{name}/crawls", _crawl_collection, ("POST",)),
    route(API + "collections/{name}/publication", _publication, ("GET", "PUT", "DELETE")),
    route(f"{API}rules", _rules),
    route(f"{API}rules", _add_rule, ("POST",)),
    route(API + "rules/{id}", _lift_rule, ("DELETE",)),
    route(f"{API}crawls", _crawls),
    route(f"{API}crawls", _start, ("POST",)),
    route(API + "crawls/{name}", _crawl),
    route(API + "crawls/{name}/stop", _stop, ("POST",)),
    route(API + "crawls/{name}/resume", _resume, ("POST",)),
    route(API + "crawls/{name}/verify", _verify, ("POST",)),
    route(API + "crawls/{name}/review", _review),
    route(API + "crawls/{name}/review", _decide, ("POST",)),
    route(f"{API}blocked", _block, ("POST",)),
    route(f"{API}export", downloads.export),
]
