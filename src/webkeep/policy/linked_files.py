"""The files that belong to a page which links to them, though they lie outside the scope."""

import re
from collections.abc import Iterable

from webkeep import urls
from webkeep.model.links import FILES, PICTURES, REQUISITES, Findings

# A colon is in the name of a wiki's page about a file.
_ENDING = r"[^?]*/[^/?:]+\.(?:{})(?:\?|$)"
is_a_file = re.compile(_ENDING.format("|".join([*PICTURES, *FILES])), re.IGNORECASE).match
_IS_A_PICTURE = re.compile(_ENDING.format("|".join(PICTURES)), re.IGNORECASE).match


def belonging_to(page: str, found: Findings, files: Iterable[str], only_pictures: bool) -> list[str]:
    """A thumbnail's full picture wherever it is, and any file on the page's own site or its parts' hosts."""
    sites = {urls.site_of(url) for kind in REQUISITES for url in found.links.get(kind, ())}
    sites.add(urls.site_of(page))
    return [
        url
        for url in files
        if (url in found.full_pictures and _IS_A_PICTURE(url))
        or (not only_pictures and urls.site_of(url) in sites)
    ]
