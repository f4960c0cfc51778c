"""Links, title and text of PDF files."""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from webkeep.extract.document import Document, clean_title
from webkeep.model.links import Findings, Kind
from webkeep.urls import Resolver

PDF = "application/pdf"
MAX_PAGES = 5000
_LONGEST_ADDRESS = 10_000
_ONE_AT_A_TIME = threading.Lock()
"""PDFium is not safe for threads."""


def extract_pdf(document: Document, found: Findings) -> None:
    """Addresses count whether they are links or only printed."""
    resolver = Resolver(document.url)
    with _opened(document) as pdf:
        found.title = clean_title(pdf.get_metadata_value("Title"))
        if len(pdf) > MAX_PAGES:
            found.problem = f"it has over {MAX_PAGES:,} pages"
        for page in _pages(pdf):
            for reference in (*_linked(pdf, page), *_printed(page)):
                found.add(Kind.PAGE, resolver.resolve(reference))


def pdf_text(document: Document) -> str:
    """Empty if it is damaged or needs a password."""
    import pypdfium2

    try:
        with _opened(document) as pdf:
            text = "\n".join(page.get_textpage().get_text_range() for page in _pages(pdf))
    except pypdfium2.PdfiumError:
        return ""
    return text.replace("\ufffe", "")  # Its mark for a hyphen at the end of a line.


@contextmanager
def _opened(document: Document) -> Iterator[Any]:
    import pypdfium2

    with _ONE_AT_A_TIME, closing(pypdfium2.PdfDocument(document.content)) as pdf:
        yield pdf


def _pages(pdf: Any) -> Iterator[Any]:
    for number in range(min(len(pdf), MAX_PAGES)):
        with closing(pdf[number]) as page:
            yield page


def _linked(pdf: Any, page: Any) -> Iterator[str]:
    from pypdfium2 import raw

    position, link = ctypes.c_int(0), raw.FPDF_LINK()
    while raw.FPDFLink_Enumerate(page, position, link):
        action, buffer = raw.FPDFLink_GetAction(link), ctypes.create_string_buffer(_LONGEST_ADDRESS)
        if raw.FPDFAction_GetType(action) == raw.PDFACTION_URI:
            raw.FPDFAction_GetURIPath(pdf, action, buffer, len(buffer))
        elif raw.FPDFAction_GetType(action) == raw.PDFACTION_REMOTEGOTO:
            raw.FPDFAction_GetFilePath(action, buffer, len(buffer))
        if buffer.value:
            yield buffer.value.decode(errors="replace")


def _printed(page: Any) -> Iterator[str]:
    from pypdfium2 import raw

    text = page.get_textpage()
    links, buffer = raw.FPDFLink_LoadWebLinks(text), (ctypes.c_ushort * _LONGEST_ADDRESS)()
    try:
        for number in range(raw.FPDFLink_CountWebLinks(links)):
            length = raw.FPDFLink_GetURL(links, number, buffer, len(buffer))
            yield bytes(buffer)[: 2 * (length - 1)].decode("utf-16-le", "replace")
    finally:
        raw.FPDFLink_CloseWebLinks(links)
