"""The library's pages for crawls: start, watch, stop, resume and label them, and save one page."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice

from starlette.exceptions import HTTPException
from starlette.responses import Response

from webkeep import urls
from webkeep.archive.metadata.reviews import sign_off_of
from webkeep.crawl.outcomes import seed_complaints
from webkeep.curation.review import Review
from webkeep.curation.watching import stage_of, watch
from webkeep.frontier.entry import PENDING, State
from webkeep.frontier.history import CrawlRecord, CrawlStatus, History
from webkeep.frontier.traps import Ruling, Traps
from webkeep.model import clock
from webkeep.model.errors import UsageError, WebkeepError
from webkeep.model.exchange import Zone
from webkeep.model.settings import Settings
from webkeep.replay.nearby import similar_urls
from webkeep.restrictions.privacy import private_sources
from webkeep.status import cluster_runs, cluster_workers, current_crawls, is_stopping, request_stop, seeds_of
from webkeep.web import forms
from webkeep.web.context import Call, named_url, route
from webkeep.web.render import page

_LISTED, _CRAWLS = 200, 50
_SAVING_PATIENCE, _LISTING_PATIENCE = 25, 2


def _list(call: Call, status: int = 200, problem: str | None = None) -> Response:
    curation = call.services.curation
    crawls = current_crawls(call.archive)[::-1][call.offset(_CRAWLS) :][: _CRAWLS + 1]
    rows = [
        (
            each,
            curation.collections.label_of(each.name),
            stage_of(call.archive, each),
            sign_off_of(curation.notes, each.name),
        )
        for each in crawls[:_CRAWLS]
    ]
    values = {"workers": cluster_workers(call.archive), "collections": curation.collections.all()}
    return page(
        call,
        "crawls.html",
        status,
        rows=rows,
        form=call.form(),
        problem=problem,
        **values,
        **call.paging(crawls, _CRAWLS),
    )


def _start(call: Call) -> Response:
    """`like` names a crawl whose other settings it takes over."""
    form = call.form()
    like = call.services.curation.find_crawl(form.get("like", ""))
    try:
        name = call.services.jobs.start(
            form.get("urls", "").split(),
            Settings(**forms.settings_from(form, like.settings if like else None)),
            fresh=like is not None,
            collection=form.get("collection"),
            title=form.get("name", ""),
        )
    except WebkeepError as error:
        return _list(call, 400, str(error))
    return call.see(f"/crawls/{name}")


def _show(call: Call, status: int = 200, problem: str | None = None) -> Response:
    crawl, history, services = crawl_in(call), History(call.archive.catalog), call.services
    shown, label = call.query.get("show"), services.curation.collections.label_of(crawl.name)
    states = PENDING if shown == "pending" else [state for state in State if state == shown]
    problems = history.problems(crawl, states, reason=call.query.get("reason"))
    listed = (
        list(islice(problems, call.offset(_LISTED), call.offset(_LISTED) + _LISTED + 1)) if states else []
    )
    stored = forms.form_for(crawl.settings or {}) | {"urls": "\n".join(_as_typed(call, crawl))}
    stage = stage_of(call.archive, crawl)
    return page(
        call,
        "crawl.html",
        status,
        report=history.report(crawl),
        label=label,
        collections=services.curation.collections.all(),
        stage=stage,
        is_private=(crawl.came_with or crawl.name) in private_sources(call.archive),
        review=None if stage in ("running", "failed") else _review_of(call, crawl),
        signed_off=sign_off_of(services.curation.notes, crawl.name),
        is_checking=services.jobs.is_at_work_on(crawl.name) and crawl.state is not CrawlStatus.RUNNING,
        summary=services.jobs.summary_of(crawl.name),
        watch=watch(call.archive, crawl),
        blocked=[each for each in Traps(call.archive.catalog).stored() if each.state is Ruling.BLOCKED],
        complaints=seed_complaints(history, crawl)[:_LISTED],
        error=services.jobs.error_of(crawl.name),
        is_stopping=is_stopping(call.archive, crawl),
        run=cluster_runs(call.archive).get(crawl.id),
        workers=cluster_workers(call.archive),
        listed=listed[:_LISTED],
        form=stored
        | {"name": label.title, "collection": label.collection or ""}
        | (call.form() if problem else {}),
        problem=problem,
        now=clock.now(),
        **call.paging(listed, _LISTED),
    )


def _review_of(call: Call, crawl: CrawlRecord) -> Review | None:
    """None if it has no captures, or until its pages are listed."""
    with suppress(UsageError):
        if call.services.curation.pages.update_within(_LISTING_PATIENCE):
            return call.services.curation.review_of(crawl.name)
    return None


def _stop(call: Call) -> Response:
    request_stop(call.archive, crawl := crawl_in(call))
    return call.see(f"/crawls/{crawl.name}")


def _resume(call: Call) -> Response:
    crawl, form = crawl_in(call), call.form()
    try:
        changed = forms.settings_from(form, crawl.settings, forms.RESUMABLE) if form else crawl.settings or {}
        return call.see(f"/crawls/{run_again(call, crawl, Settings(**changed))}")
    except WebkeepError as error:
        return _show(call, 400, str(error))


def _leave_out(call: Call) -> Response:
    crawl, pattern = crawl_in(call), call.form().get("pattern", "")
    try:
        whole = urls.host_of(crawl.seeds[0]) + pattern if pattern.startswith("/") else pattern
        Traps(call.archive.catalog).rule(whole, Ruling.BLOCKED)
    except UsageError as error:
        return _show(call, 400, str(error))
    return call.see(f"/crawls/{crawl.name}")


def _label(call: Call) -> Response:
    crawl, form = crawl_in(call), call.form()
    call.services.curation.relabel(crawl.name, form.get("collection"), form.get("name", ""))
    return call.see(f"/crawls/{crawl.name}")


def _save(call: Call) -> Response:
    """A stranger's page may have named the address, so it may be local only on a host already archived."""
    seed = named_url(call.form().get("url", ""))
    known = {urls.host_of(each.url) for each in similar_urls(call.archive, seed.url)}
    seed = seed if urls.host_of(seed.url) in known else replace(seed, reach=Zone.PUBLIC)
    name = call.services.jobs.start([seed], Settings(scope="page"), fresh=True)
    summary = call.services.jobs.summary_of(name, _SAVING_PATIENCE)
    has_an_answer = summary and (not summary.seed_errors or call.archive.find(seed.url))
    return call.see(f"/web/{seed.url}" if has_an_answer else f"/crawls/{name}")


def run_again(call: Call, crawl: CrawlRecord, settings: Settings) -> str:
    """It resumes, or if it has finished it is followed by a new snapshot in the same collection."""
    if crawl.came_with:
        raise UsageError("This crawl ran elsewhere, and came in an imported file. Start a new one.")
    if crawl.settings is None:
        raise UsageError(
            "Settings with credentials or a flow are not stored. Start this crawl again as you did before."
        )
    collection = call.services.curation.collection_of(crawl.name)
    return call.services.jobs.start(
        seeds_of(call.archive, crawl), settings, collection=collection.name if collection else None
    )


def crawl_in(call: Call) -> CrawlRecord:
    if crawl := call.services.curation.find_crawl(call.request.path_params["name"]):
        return crawl
    raise HTTPException(404, "This archive has no such crawl.")


def _as_typed(call: Call, crawl: CrawlRecord) -> list[str]:
    """A seed that answered only under the other scheme was typed without one."""
    if len(crawl.seeds) > _LISTED:
        return crawl.seeds
    return [
        each.url.partition("://")[2] if each.fallback else each.url for each in seeds_of(call.archive, crawl)
    ]


ROUTES = [
    route("/crawls", _list),
    route("/crawls", _start, ("POST",)),
    route("/crawls/{name}", _show),
    route("/crawls/{name}/stop", _stop, ("POST",)),
    route("/crawls/{name}/resume", _resume, ("POST",)),
    route("/crawls/{name}/leave-out", _leave_out, ("POST",)),
    route("/crawls/{name}/label", _label, ("POST",)),
    route("/save", _save, ("POST",)),
]
