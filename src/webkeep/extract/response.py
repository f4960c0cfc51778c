"""Chooses the extractor for a response and runs it."""

import re
from collections.abc import Iterable

from webkeep.extract import coding
from webkeep.extract.document import Document
from webkeep.extract.fingerprint import content_fingerprint
from webkeep.extract.headers import add_header_references, redirect_target
from webkeep.extract.html import html_title
from webkeep.extract.modules import limit_import_map
from webkeep.extract.pdf import extract_pdf, pdf_text
from webkeep.extract.registry import extractor_for
from webkeep.model.exchange import Body, Exchange, chunks_of, size_of
from webkeep.model.headers import Headers
from webkeep.model.links import DOCUMENTS, PAGES, Findings, Kind
from webkeep.model.units import format_size

MAX_DOCUMENT = 64_000_000
"""Bytes, decoded. A larger document is stored but not searched. Sitemaps may have 52 MB."""
HTML_TYPES = frozenset({"text/html", "application/xhtml+xml"})

_MEDIA_TYPE = re.compile(r"[\w.+-]{1,60}/[\w.+-]{1,120}", re.ASCII)
_UNKNOWN_TYPES = frozenset({"", "unknown/unknown", "application/unknown"})
_HTML_START = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*<(?:!--|(?:!doctype html|html|head|script|iframe|h1|div|font|table|a|style"
    rb"|title|b|body|br|p|meta|link|img|frameset)[\s>])",
    re.IGNORECASE,
)
_SNIFFED = 1024
_MANY_VIEWS = 8
_IS_TEXT = re.compile(r"text/|application/(?:.*\+)?(?:json|xml)$").match


def media_type_of(headers: Headers, payload: Iterable[bytes]) -> str:
    """The declared type without its parameters. Like browsers, it tells untyped HTML by its start."""
    declared = _MEDIA_TYPE.match(_content_type(headers))
    media_type = declared[0].lower() if declared else ""
    if media_type not in _UNKNOWN_TYPES:
        return media_type
    start, _ = coding.read_up_to(coding.decode(payload, headers), _SNIFFED)
    return "text/html" if _HTML_START.match(start) else ""


def is_searched(url: str, media_type: str, kind: Kind) -> bool:
    """Whether `find_references` may read such a body."""
    return bool(extractor_for(url, media_type, kind) or (kind in DOCUMENTS and _IS_TEXT(media_type)))


def find_references(
    exchange: Exchange,
    headers: Headers,
    kind: Kind = Kind.PAGE,
    import_map: str | None = None,
    is_measured: bool = False,
) -> Findings:
    """Never raises for what a response holds: what could not be read is the findings' `problem`."""
    url, status, body = exchange.url, exchange.status, exchange.body
    found = Findings(redirect=redirect_target(url, status, headers), import_map=import_map)
    media_type = media_type_of(headers, chunks_of(body))
    if not 200 <= status < 300 or (media_type in HTML_TYPES and kind not in DOCUMENTS):
        # An error page is served at any address, so its relative references would lead on for ever.
        found.title = find_title(headers, body) if media_type in HTML_TYPES else None
        return found
    extractor, is_text = extractor_for(url, media_type, kind), is_measured and _IS_TEXT(media_type)
    if extractor or is_text:
        document = Document(url, _content(body, headers, kind, found), _content_type(headers))
        try:
            if extractor and document.content.strip():
                extractor(document, found)
            if is_text or (kind in DOCUMENTS and media_type in HTML_TYPES and _has_views(url, found)):
                text = document.decode()[1]
                found.fingerprint = content_fingerprint(url, text, "ml" in media_type, exchange.time)
            elif is_measured and extractor is extract_pdf and (text := pdf_text(document).strip()):
                found.fingerprint = content_fingerprint(url, text, False, exchange.time)
        except MemoryError:
            found.problem = "parsing it takes too much memory"
        except Exception as error:  # Parsers fail in many ways, and no response may end a crawl.
            found.problem = f"it could not be parsed: {error}"[:200]
    limit_import_map(found)
    add_header_references(url, headers, found)
    if found.redirect == url:
        found.redirect = None  # A page that refreshes itself goes nowhere.
    return found


def _has_views(url: str, found: Findings) -> bool:
    """Whether it links to many views of itself. Unmeasured, its records would seem new in the next."""
    links = "".join(["".join(found.links.get(kind, ())) for kind in PAGES])
    return "?" in links and links.count(url + "?") >= _MANY_VIEWS


def find_title(headers: Headers, body: Body) -> str | None:
    """The title of an HTML page, for less work than all its references."""
    content = _content(body, headers, Kind.PAGE, Findings())
    return html_title(Document("", content, _content_type(headers)))


def start_of(exchange: Exchange, size: int) -> Document:
    """Its content as far as it decodes, and not much beyond `size`."""
    headers = Headers(exchange.response_head)
    content, _ = coding.read_up_to(coding.decode(chunks_of(exchange.body), headers), size)
    return Document(exchange.url, content, headers.get("content-type"))


def _content(body: Body, headers: Headers, kind: Kind, found: Findings) -> bytes:
    if size_of(body) <= MAX_DOCUMENT:
        chunks = coding.decode(chunks_of(body), headers)
        chunks = coding.unzipped(chunks) if kind is Kind.SITEMAP else chunks
        content, error = coding.read_up_to(chunks, MAX_DOCUMENT)
        if error:
            found.problem = f"its compression is broken: {error}"
        if len(content) <= MAX_DOCUMENT:
            return content
    found.problem = f"it is over {format_size(MAX_DOCUMENT)}"
    return b""


def _content_type(headers: Headers) -> str:
    return (headers.all("content-type") or [""])[-1]
