"""The library's front page, and its pages for collections."""

from dataclasses import replace
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import Response

from webkeep.archive.metadata.reviews import sign_off_of
from webkeep.curation.watching import stage_of
from webkeep.model import clock
from webkeep.model.collection import Collection, SeedList
from webkeep.model.errors import UsageError, WebkeepError
from webkeep.model.units import parse_duration
from webkeep.status import current_crawls
from webkeep.web import forms
from webkeep.web.context import Call, route
from webkeep.web.render import page
from webkeep.web.scheduler import take_turn

_SITES, _COLLECTIONS, _CRAWLS = 24, 24, 50
_PATIENCE = 3
_SCHEDULES = {
    "": "Only when I start it",
    "1h": "Every hour",
    "1d": "Every day",
    "7d": "Every week",
    "30d": "Every 30 days",
}
_TEXTS = ("title", "description", "curator", "rights")


def _front(call: Call) -> Response:
    curation, named = call.services.curation, call.query.get("site", "").strip()
    is_complete = curation.pages.update_within(_PATIENCE)
    holdings = curation.pages.sites(_SITES + 1, call.offset(_SITES), named)
    collections = [] if named or call.offset(_SITES) else curation.collections.all()
    return page(
        call,
        "front.html",
        sites=curation.overview.sites(holdings[:_SITES]),
        collections=list(map(curation.overview.contents_of, collections[:_COLLECTIONS])),
        other_collections=collections[_COLLECTIONS:],
        is_complete=is_complete,
        **call.paging(holdings, _SITES),
    )


def _show(call: Call, status: int = 200, problem: str | None = None) -> Response:
    curation, collection = call.services.curation, collection_in(call)
    curation.pages.update_within(_PATIENCE)
    contents = curation.overview.contents_of(collection)
    # In this order, a crawl that starts meanwhile shows as due or as running, and the page keeps updating.
    turns = curation.turns_of(collection)
    all_labels = curation.collections.labels(collection.name)
    crawls = {each.name: each for each in current_crawls(call.archive)}
    labels = all_labels[call.offset(_CRAWLS) :][: _CRAWLS + 1]
    rows = [
        (
            label,
            crawls.get(label.source) and stage_of(call.archive, crawls[label.source]),
            sign_off_of(curation.notes, label.source),
        )
        for label in labels[:_CRAWLS]
    ]
    sources = {each.source for each in all_labels}
    held_back = sources.intersection(curation.publications.kept_private(collection.name))
    return page(
        call,
        "collection.html",
        status,
        contents=contents,
        sites=curation.overview.sites(contents.holdings[:_SITES]),
        turns=turns,
        rows=rows,
        publication=curation.publications.of(collection.name),
        private=curation.publications.private_sources(collection.name),
        held_back=held_back,
        has_downloads=len(held_back) < len(sources),
        has_a_public=call.services.access.has_a_public,
        has_rules=not call.archive.is_whole,
        schedule=_schedules_with(collection)[_written_schedule(collection)],
        now=clock.now(),
        problem=problem,
        **call.paging(labels, _CRAWLS),
    )


def _edit(call: Call, status: int = 200, problem: str | None = None) -> Response:
    collection = collection_in(call) if call.request.path_params else None
    stored = (
        {name: getattr(collection, name) for name in _TEXTS} | {"every": _written_schedule(collection)}
        if collection
        else {}
    )
    form = call.form() if problem else stored
    values = {"collection": collection, "schedules": _schedules_with(collection), "problem": problem}
    return page(call, "collection_form.html", status, form=form, **values)


def _save(call: Call) -> Response:
    form, old = call.form(), collection_in(call) if call.request.path_params else None
    try:
        given: dict[str, Any] = {name: form.get(name, "") for name in _TEXTS}
        given["every"] = parse_duration(form["every"]) if form.get("every") else None
        seed_lists = [SeedList(form["urls"].split(), forms.settings_from(form))] if form.get("urls") else []
        collection = replace(old, **given) if old else Collection(**given, seed_lists=seed_lists)
        # A second click on the button sends the same form again.
        twins = (
            each for each in call.services.curation.collections.all() if replace(each, name="") == collection
        )
        return _to_collection(call, next(twins, collection))
    except UsageError as error:
        return _edit(call, 400, str(error))


def _edit_seeds(call: Call, status: int = 200, problem: str | None = None) -> Response:
    collection = collection_in(call)
    old = _seed_list_in(call, collection)
    stored = forms.form_for(old.settings) | {"urls": "\n".join(old.urls)} if old else {}
    values = {"collection": collection, "is_new": old is None, "problem": problem}
    return page(call, "seeds_form.html", status, form=call.form() if problem else stored, **values)


def _save_seeds(call: Call) -> Response:
    form, collection = call.form(), collection_in(call)
    old, seed_lists = _seed_list_in(call, collection), list(collection.seed_lists)
    try:
        settings = forms.settings_from(form, old.settings if old else None)
        new = [] if "remove" in form else [SeedList(form.get("urls", "").split(), settings)]
    except UsageError as error:
        return _edit_seeds(call, 400, str(error))
    place = seed_lists.index(old) if old else len(seed_lists)
    seed_lists[place : place + 1] = [each for each in new if each == old or each not in seed_lists]
    return _to_collection(call, replace(collection, seed_lists=seed_lists))


def _crawl(call: Call) -> Response:
    try:
        names = start_crawls(call, collection_in(call), call.form().get("name", ""))
    except WebkeepError as error:
        return _show(call, 400, str(error))
    return call.see(f"/crawls/{names[0]}" if len(names) == 1 else f"/collections/{collection_in(call).name}")


def _publish(call: Call) -> Response:
    name, publications = collection_in(call).name, call.services.curation.publications
    try:
        if "withdraw" in call.form():
            publications.withdraw(name)
        else:
            publications.publish(name, call.form_values("signed_in"))
    except UsageError as error:
        return _show(call, 400, str(error))
    return call.see(f"/collections/{name}")


def _remove(call: Call) -> Response:
    call.services.curation.collections.remove(collection_in(call).name)
    return call.see("/")


def start_crawls(call: Call, collection: Collection, title: str) -> list[str]:
    if not (turns := call.services.curation.turns_of(collection)):
        raise UsageError("This collection has no seeds yet. Add some first.")
    return [take_turn(call.services.jobs, collection, turn, title) for turn in turns]


def collection_in(call: Call) -> Collection:
    name = call.request.path_params["name"]
    if not (
        name.isascii()
        and name.isprintable()
        and (collection := call.services.curation.collections.find(name))
    ):
        raise HTTPException(404, "This archive has no such collection.")
    return collection


def _seed_list_in(call: Call, collection: Collection) -> SeedList | None:
    number = call.number("list", 0)
    if number > len(collection.seed_lists):
        raise HTTPException(404, "The collection no longer has those seeds.")
    return collection.seed_lists[number - 1] if number else None


def _written_schedule(collection: Collection) -> str:
    return forms.written_time(collection.every) if collection.every else ""


def _schedules_with(collection: Collection | None) -> dict[str, str]:
    own = _written_schedule(collection) if collection else ""
    return _SCHEDULES | {own: _SCHEDULES.get(own, f"Every {own}")}


def _to_collection(call: Call, collection: Collection) -> Response:
    saved = call.services.curation.collections.save(collection)
    call.services.scheduler.wake()
    return call.see(f"/collections/{saved.name}")


ROUTES = [
    route("/", _front),
    route("/new-collection", _edit),
    route("/new-collection", _save, ("POST",)),
    route("/collections/{name}", _show),
    route("/collections/{name}/edit", _edit),
    route("/collections/{name}/edit", _save, ("POST",)),
    route("/collections/{name}/seeds", _edit_seeds),
    route("/collections/{name}/seeds", _save_seeds, ("POST",)),
    route("/collections/{name}/crawl", _crawl, ("POST",)),
    route("/collections/{name}/publish", _publish, ("POST",)),
    route("/collections/{name}/remove", _remove, ("POST",)),
]
