"""A page's still copy: its document as the browser had built it, for where its scripts cannot work."""

from selectolax.lexbor import LexborHTMLParser

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import Capture
from webkeep.replay.matcher import Matcher, Wanted

DOM = "urn:dom:"


def still_copy_of(archive: Archive, page: Capture, route: str = "") -> Capture | None:
    """Only one that was made of this very content. `route` is the fragment, with its `#`."""
    since = archive.unchanged_since(page)
    for url in dict.fromkeys([page.url + route, *([] if urls.is_route(route[1:]) else [page.url])]):
        wanted = Wanted(DOM + url, (page.time, page.time), device=page.device, snapshot=page.snapshot)
        record = Matcher(archive).find(wanted)
        if record and record.time >= since and _was_made_of(archive, record, page):
            return record
    return None


def without_scripts(markup: str) -> str:
    """They would build the page a second time, or take it down again."""
    tree = LexborHTMLParser(markup)
    for element in tree.css("script, noscript, meta[http-equiv], meta[charset], link[rel*=preload]"):
        element.decompose()
    for element in tree.css("*"):
        for name in [name for name in element.attributes if name.startswith("on")]:
            del element.attrs[name]
    return tree.html or ""


def _was_made_of(archive: Archive, record: Capture, page: Capture) -> bool:
    then = archive.versions(page.url, record.time + 1, 1, page.device)
    return bool(then) and then[0].digest == page.digest
