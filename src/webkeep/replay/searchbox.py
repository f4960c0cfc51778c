"""Recognises a request that a site's search box made, and finds the words in it."""

from urllib.parse import parse_qsl

from webkeep.archive.archive import Archive
from webkeep.extract.forms import SEARCH_FIELD, search_forms
from webkeep.extract.response import HTML_TYPES
from webkeep.replay.matcher import Matcher, Wanted

_OUR_SEARCH = "webkeep=search&"
"""Begins the query with which a page falls back on our search, when its own has no answer."""


def is_our_search(url: str) -> bool:
    return url.partition("?")[2].startswith(_OUR_SEARCH)


def searched_words(archive: Archive, wanted: Wanted, referrer: str | None) -> str | None:
    """By the form on the page that the reader came from, or for a shared link by the usual field names."""
    address, _, query = wanted.url.partition("?")
    sent = f"{query}&{wanted.body.decode('latin-1')}" if "urlencoded" in wanted.content_type else query
    if not sent:
        return None
    if is_our_search(wanted.url):
        return dict(parse_qsl(query)).get("q", "").strip() or None
    page = Matcher(archive).find(Wanted(referrer, wanted.when)) if referrer else None
    encoding, fields = "utf-8", []
    if page and page.media_type in HTML_TYPES:
        document = archive.document(page)
        encoding = "utf-8" if (name := document.decode()[0]).startswith("utf") else name
        fields = [form.field for form in search_forms(document) if form.action.partition("?")[0] == address]
    values = dict(parse_qsl(sent, encoding=encoding))
    # Some sites name a page in `q`, as in ?q=node/5.
    fields += [name for name, value in values.items() if SEARCH_FIELD.fullmatch(name) and "/" not in value]
    return next((values[name].strip() for name in fields if values.get(name, "").strip()), None)
