"""Finds the pictures, media and documents that stored pages use."""

import re
from collections.abc import Iterator
from functools import cache

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import ALL_CAPTURES, IS_WEB, Capture, key_starts_with, of_url
from webkeep.db.schema import captures
from webkeep.extract.response import HTML_TYPES
from webkeep.replay.matcher import Matcher, Wanted, with_other_scheme
from webkeep.replay.references import LISTINGS, references_of

_c = captures.c
_IS_A_PAGE = IS_WEB & (_c.status == 200) & _c.media_type.in_(HTML_TYPES)
PAGES = ALL_CAPTURES.where(_IS_A_PAGE | key_starts_with(LISTINGS))
"""An app's route has no capture of its own, only a record of what it loaded."""
MAY_BE_SHARED = re.compile(r"html|css|script|json|font|wasm|^(text|application)/((rss|atom)\+)?xml$").search
"""Scripts load these for pages that do not name them, so no reading of the pages shows who needs them."""


class FileWalk:
    """Finds pages' files through redirects, style sheets and playlists. It follows each URL only once."""

    def __init__(self, archive: Archive) -> None:
        self._archive, self._matcher = archive, Matcher(archive)
        self.seen: set[str] = set()
        self._has_site = cache(lambda key: bool(archive.first(ALL_CAPTURES.where(key_starts_with(key)))))

    def new_files_of(self, page: Capture) -> Iterator[str]:
        waiting = [url for url, _ in references_of(self._archive, page)]
        while waiting:
            if (url := waiting.pop()) in self.seen or not urls.is_web(url):
                continue
            self.seen.add(url)
            for each in self._captures_of(url):
                if each.status < 400 and (each.location or each.media_type not in HTML_TYPES):
                    waiting += (part for part, is_link in references_of(self._archive, each) if not is_link)
                    if not (each.location or MAY_BE_SHARED(each.media_type)):
                        yield each.url

    def _captures_of(self, url: str) -> list[Capture]:
        """Each version under either scheme, or else what replay gives in its place."""
        if not self._has_site(urls.site_key(urls.surt(url))):  # As with most links to other sites.
            return []
        held = (each for form in (url, with_other_scheme(url)) for each in self._archive.select(of_url(form)))
        if distinct := {(each.url, each.digest, each.location): each for each in held}:
            return list(distinct.values())
        alike = self._matcher.under_either_scheme(Wanted(url))
        return [alike] if alike else []
