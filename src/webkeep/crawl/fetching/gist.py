"""What a short page shows a reader, as far as that tells content from a notice or a sign-in form."""

import re
from contextlib import suppress
from typing import NamedTuple

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import Capture
from webkeep.extract.document import Document, parse_html
from webkeep.extract.response import HTML_TYPES
from webkeep.extract.text import lines_of
from webkeep.model.errors import ArchiveError

LARGEST = 300_000
_MOST_TAGS, _MOST_WORDS = 5000, 300
_MEDIA = "img, video, audio, source, iframe, frame, embed"
_VARIES = re.compile(r"/|^(?=.{6}).*?\d").search
"""A word that is an address, a time or a request's id."""


class Gist(NamedTuple):
    title: str
    words: tuple[str, ...]
    media: tuple[str, ...]
    has_password_field: bool
    leads_on: bool
    """Whether it links to another page of its host."""
    is_unrendered: bool
    """Whether it has scripts, and nobody has seen what they show."""


def gist_of(archive: Archive, page: Capture) -> Gist | None:
    """As the browser showed it, if it did. None for what is too much to be anything but content."""
    if page.status != 200 or page.media_type not in HTML_TYPES or page.size > LARGEST:
        return None
    with suppress(ArchiveError):
        dom = archive.made_of("dom", page.url, archive.unchanged_since(page), page.device)
        document = Document(page.url, dom, "text/html; charset=utf-8") if dom else archive.document(page)
        if len(document.content) <= LARGEST and document.content.count(b"<") <= _MOST_TAGS:
            return _read(document, is_rendered=bool(dom))
    return None


def _read(document: Document, is_rendered: bool) -> Gist | None:
    words = " ".join(lines_of(document, "text/html")).split()
    if len(words) > _MOST_WORDS:
        return None
    tree, resolver = parse_html(document)
    title, host = tree.css_first("title"), urls.host_of(document.url)
    links = filter(None, (resolver.resolve(each.attributes["href"] or "") for each in tree.css("a[href]")))
    return Gist(
        title=" ".join(title.text().split()) if title else "",
        words=tuple(word for word in words if not _VARIES(word)),
        media=tuple((each.attributes.get("src") or "").partition("?")[0] for each in tree.css(_MEDIA)),
        has_password_field=tree.css_first("input[type=password i]") is not None,
        leads_on=any(urls.host_of(link) == host and link != document.url for link in links),
        is_unrendered=not is_rendered and tree.css_first("script") is not None,
    )
