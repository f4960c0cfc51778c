"""The other address of a page whose site keeps its version for phones apart."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.metadata import verdicts
from webkeep.extract.document import parse_html
from webkeep.extract.elements import mobile_alternate
from webkeep.extract.response import HTML_TYPES
from webkeep.model.devices import PHONE
from webkeep.model.errors import ArchiveError
from webkeep.model.verdict import Method

_MOST_VERDICTS = 500


def counterpart_of(archive: Archive, url: str, device: str | None) -> str | None:
    """Its archived page for that device, if that is at another address."""
    pairs = [
        (each.final_url or each.url, each.mobile_url)[:: 1 if device == PHONE else -1]
        for each in verdicts.listed(archive, Method.SEPARATE, _MOST_VERDICTS, 0)
        if each.mobile_url
    ]
    if any(url == other for _, other in pairs):
        return None
    probed = [other for own, other in pairs if own == url]
    is_apart = any(urls.host_of(own) == urls.host_of(url) for own, _ in pairs)
    named = _named_by(archive, url, device) if device == PHONE or is_apart else ()
    for other in (*probed, *named, *(_by_analogy(url, *pair) for pair in pairs)):
        if other and other != url and (page := archive.find(other, device=device)) and page.status < 400:
            return other
    return None


def _named_by(archive: Archive, url: str, device: str | None) -> Iterator[str | None]:
    """A page for desktops names its alternate. One for phones names as canonical the page that names it."""
    page = archive.find(url, device=None if device == PHONE else PHONE)
    with suppress(ArchiveError):
        if page and page.media_type in HTML_TYPES:
            tree, resolver = parse_html(archive.document(page))
            for link in (each.attributes for each in tree.css("link[rel][href]")):
                if device == PHONE:
                    yield mobile_alternate(link, resolver)
                elif (link["rel"] or "").lower() == "canonical":
                    yield resolver.resolve(link["href"] or "")


def _by_analogy(url: str, own: str, other: str) -> str | None:
    """As `/news` becomes `/m/news`, so `/sport` becomes `/m/sport`."""
    shared = sum(
        1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(own[::-1], other[::-1], strict=False))
    )
    start, other_start = own[: len(own) - shared], other[: len(other) - shared]
    is_alike = url.startswith(start) and urls.host_of(url) == urls.host_of(own)
    is_there_already = len(other_start) > len(start) and url.startswith(other_start + own[len(start) :][:1])
    return urls.normalize(other_start + url[len(start) :]) if is_alike and not is_there_already else None
