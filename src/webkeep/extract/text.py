"""What a page says to a reader."""

from selectolax.lexbor import LexborHTMLParser

from webkeep.extract.document import Document, trees_of
from webkeep.extract.pdf import PDF, pdf_text
from webkeep.extract.response import HTML_TYPES

_UNSEEN = ["head", "script", "style", "template", "nav", "svg", "select", "iframe"]
_BLOCKS = (
    "address,article,aside,blockquote,br,button,caption,dd,details,div,dt,figcaption,footer,form,"
    "h1,h2,h3,h4,h5,h6,header,hr,label,li,main,p,pre,section,summary,td,th"
)
_MOST_ADDED = 0.1
_BREAK = "\u2029"


def lines_of(document: Document, media_type: str) -> list[str]:
    """A line for each paragraph, cell or other block, with its white space collapsed."""
    text = pdf_text(document) if media_type == PDF else document.decode()[1]
    if media_type in HTML_TYPES:
        lines = [block for tree in trees_of(text) for block in _blocks_of(tree)]
    else:
        lines = text.splitlines()
    return [line for line in (" ".join(line.split()) for line in lines) if line]


def _blocks_of(tree: LexborHTMLParser) -> list[str]:
    tree.strip_tags(_UNSEEN, recursive=True)
    for block in tree.css(f":is({_BLOCKS})"):
        block.insert_before(_BREAK)
        block.insert_after(_BREAK)
    return tree.text().split(_BREAK)


def added_lines(lines: list[str], original: list[str]) -> list[str] | None:
    """Those that a near copy adds to its original. None if they are too many for it to be a copy."""
    had = set(original)
    added = [line for line in lines if line not in had]
    return added if sum(map(len, added)) <= _MOST_ADDED * sum(map(len, lines)) else None
