"""The front page and the collections, as the public sees them."""

from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.responses import Response

from webkeep.archive.captures import Capture
from webkeep.curation.overview import page_at
from webkeep.model.collection import Collection
from webkeep.web.context import Call, route
from webkeep.web.library import picture_response
from webkeep.web.render import page

_PAGES, _SEEDS_TRIED, _BATCHES_TRIED = 50, 20, 10
_PATIENCE = 1


class _Listed(NamedTuple):
    url: str
    """With its fragment, if it is a route."""
    capture: Capture


def _front(call: Call) -> Response:
    assert call.archive.public
    return page(call, "public_front.html", collections=call.archive.public.collections)


def _collection(call: Call) -> Response:
    collection = _collection_in(call)
    is_complete = call.services.curation.pages.update_within(_PATIENCE)
    listed, last = _pages_of(call, collection, call.number("after", 0))
    values = {"listed": listed, "last": last, "is_complete": is_complete}
    return page(
        call,
        "public_collection.html",
        collection=collection,
        home=_home_of(call, collection) if not call.query else None,
        **values,
    )


def _picture(call: Call) -> Response:
    """Of its home page. That is the only page that the public can have drawn."""
    home = _home_of(call, _collection_in(call))
    stored = home and call.archive.made_of("thumbnail", home)
    return picture_response(call, stored or (call.services.pictures.of(call.archive, home) if home else None))


def _collection_in(call: Call) -> Collection:
    assert call.archive.public
    for each in call.archive.public.collections:
        if each.name == call.request.path_params["name"]:
            return each
    raise HTTPException(404, "This archive has published no such collection.")


def _home_of(call: Call, collection: Collection) -> str | None:
    seeds = [url for each in collection.seed_lists for url in each.urls][:_SEEDS_TRIED]
    home = next(filter(None, (page_at(call.archive, url) for url in seeds)), None)
    return home or min((each.url for each in _pages_of(call, collection, 0)[0]), key=len, default=None)


def _pages_of(call: Call, collection: Collection, after: int) -> tuple[list[_Listed], int | None]:
    """With the number after which more follow. Only addresses are taken from the curators' table."""
    assert call.archive.public
    sources, listed = call.archive.public.sources[collection.name], list[_Listed]()
    for _ in range(_BATCHES_TRIED):
        numbered = call.services.curation.pages.numbered(sources, after, _PAGES + 1)
        for number, url in numbered:
            if len(listed) == _PAGES:
                return listed, after
            after, capture = number, call.archive.find(f"urn:text:{url}" if "#" in url else url)
            listed += [_Listed(url, capture)] if capture else []
        if len(numbered) <= _PAGES:
            return listed, None
    return listed, after


PUBLIC_ROUTES = [
    route("/", _front),
    route("/collections/{name}", _collection, is_costly=True),
    route("/collections/{name}/picture", _picture, is_slow=True),
]
