"""Points feeds and sitemaps into a mirror. Other programs read them, so their addresses must be whole."""

import gzip
import html
import re
from collections.abc import Callable

from webkeep.extract import coding
from webkeep.extract.response import MAX_DOCUMENT
from webkeep.model.headers import Headers

may_list_addresses = re.compile(
    r"\.(?:xml|rss|atom|rdf|xml\.gz)$|(?:^|/)(?:robots|sitemap[^/]*)\.txt$", re.IGNORECASE
).search

_IS_A_FEED = re.compile(rb"<(?:\w+:)?(?:rss|feed|RDF|urlset|sitemapindex)[\s>]").search
_PROLOGUE = 4096
_REFERENCE = re.compile(
    # An entry with a new id would be news to every subscriber.
    r"""<(guid|id)\b[^<>]*+>[^<]*+(?:<!\[CDATA\[[^\]]*+)?|(?<![:\w])xmlns[:\w]*+=["'][^"']*+"""
    r"""|(?P<url>(?:https?://|(?:(?<=href=["'])|(?<=src=["'])|(?<=href=&quot;)|(?<=src=&quot;))/)"""
    r"""(?:(?!&(?:quot|lt|gt|apos|#0*3[49]);|\]\]>)[^\s<>"'])++)"""
)


def pointed_into_mirror(content: bytes, path: str, address_of: Callable[[str], str | None]) -> bytes:
    """All else stays byte for byte. `address_of` gives None for what is to stay as it is."""
    if content.startswith(b"\x1f\x8b"):
        plain, _ = coding.read_up_to(
            coding.decode_leniently([content], Headers(b"\nContent-Encoding: gzip")), MAX_DOCUMENT
        )
        if len(plain) > MAX_DOCUMENT or plain.startswith(b"\x1f\x8b"):
            raise ValueError("it is too large")
        return gzip.compress(pointed_into_mirror(plain, path, address_of), mtime=0)
    if not (path.endswith(".txt") or _IS_A_FEED(content, 0, _PROLOGUE)):
        return content

    def pointed(match: re.Match[str]) -> str:
        reference = re.sub(r"&(?:amp;|#0*38;)+", "&", match["url"] or "")
        address = address_of(reference) if reference else None
        return html.escape(address) if address else match[0]

    return _REFERENCE.sub(pointed, content.decode(errors="surrogateescape")).encode(errors="surrogateescape")
