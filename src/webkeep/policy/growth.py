"""What a URL alone gives away of a trap: it has been growing by itself."""

import re
from collections import Counter

from webkeep import urls

_NESTED = re.compile(r"(?:https?(?::|%(?:25)*3a)(?:/|%(?:25)*2f))|%25(?:25)+", re.IGNORECASE)
_NESTED_QUERY = re.compile(r"(?:\?|%(?:25)*3f)[\w-]+(?:=|%(?:25)*3d)", re.IGNORECASE)


def overgrowth(url: str, is_suspect: bool) -> str | None:
    """Honest sites have odd addresses too, so a link from a page with content has three times the room."""
    room = 1 if is_suspect else 3
    if url.count("/") < 2 + 3 * room and "?" not in url and "%" not in url and len(url) < 1000:
        return None
    path, query = urls.path_of(url), url.partition("?")[2]
    segments = [segment for segment in path.split("/") if not segment.isdigit()][1:]
    if len(segments) > 15 * room:
        return "its path is too deep"
    if max(Counter(segments).values(), default=0) >= 3 * room + (not is_suspect):
        return "its path repeats itself"
    if max(Counter(filter(None, query.split("&"))).values(), default=0) >= 3 * room:
        return "its query repeats itself"
    if max(len(_NESTED.findall(path + query)), len(_NESTED_QUERY.findall(query))) >= 2 * room:
        return "it holds addresses within addresses"
    return "it has grown too long" if len(url) > 1500 * room else None
