"""The pictures, media and documents that go with the pages of an access rule."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import ALL_CAPTURES, IS_WEB, Capture, key_starts_with, of_url
from webkeep.db.schema import captures
from webkeep.extract.response import HTML_TYPES
from webkeep.replay.matcher import Matcher, Wanted, with_other_scheme
from webkeep.replay.references import LISTINGS, references_of
from webkeep.restrictions.blocks import Blocks
from webkeep.restrictions.rules import AccessRule

_c = captures.c
_IS_A_PAGE = IS_WEB & (_c.status == 200) & _c.media_type.in_(HTML_TYPES)
_PAGES = ALL_CAPTURES.where(_IS_A_PAGE | key_starts_with(LISTINGS))
"""An app's route has no capture of its own, only a record of what it loaded."""
_MAY_BE_SHARED = re.compile(r"html|css|script|json|font|wasm|^(text|application)/((rss|atom)\+)?xml$").search
"""Scripts load these for pages that do not name them, so no reading of the pages shows who needs them."""


def own_files(archive: Archive, rule: AccessRule, in_force: Sequence[AccessRule]) -> list[str]:
    """Those that no readable page uses. For an exception, those of its pages that other rules block.

    It may read every page in the archive, and so is asked only when a rule is made.
    """
    alone = Blocks(archive, [replace(rule, access="block")])
    used = _Walk(archive)
    files = {url for page in _versions(archive, alone, is_blocked=True) for url in used.new_files_of(page)}
    if rule.access == "allow":
        return sorted(files & {url for each in in_force if each.access != "allow" for url in each.files})
    # A new walk, since the first would pass over the files that it has seen.
    files, used = {url for url in files if not alone.rules_for(url)}, _Walk(archive)
    copies = {url: of for url, of in _copies(archive, files).items() if not alone.rules_for(url)}
    unused = files | copies.keys()
    if files:
        for page in _versions(archive, Blocks(archive, [*in_force, rule]), is_blocked=False):
            unused.difference_update(used.new_files_of(page))
            if files.isdisjoint(unused):
                break
    return sorted(url for url in unused if url in files or not copies[url].isdisjoint(unused))


def _copies(archive: Archive, files: set[str]) -> dict[str, set[str]]:
    """The other URLs on their hosts that have the same bytes, each with the files of which it is a copy."""
    copies = defaultdict[str, set[str]](set)
    for host in {urls.surt(url).partition(")")[0] + ")" for url in files}:
        held = ALL_CAPTURES.where(key_starts_with(host), IS_WEB, _c.status == 200, _c.size > 0)
        originals = defaultdict[str, set[str]](set)
        for each in archive.rows(held, is_long=True):
            if each.url in files:
                originals[each.digest].add(each.url)
        for each in archive.rows(held, is_long=True):
            if each.digest in originals and each.url not in files and not _MAY_BE_SHARED(each.media_type):
                copies[each.url] |= originals[each.digest]
    return copies


def _versions(archive: Archive, blocks: Blocks, is_blocked: bool) -> Iterator[Capture]:
    pages = map(Capture._make, archive.rows(_PAGES.order_by(_c.key, _c.url), is_long=True))
    wanted = (each for each in pages if bool(blocks.rule_against(each)) == is_blocked)
    for _, alike in groupby(wanted, lambda each: each.url):
        yield from {each.digest: each for each in alike}.values()


class _Walk:
    """Finds pages' files through redirects, style sheets and playlists. It follows each URL only once."""

    def __init__(self, archive: Archive) -> None:
        self._archive, self._matcher = archive, Matcher(archive)
        self._seen: set[str] = set()

    def new_files_of(self, page: Capture) -> Iterator[str]:
        waiting = [url for url, _ in references_of(self._archive, page)]
        while waiting:
            if (url := waiting.pop()) in self._seen or not urls.is_web(url):
                continue
            self._seen.add(url)
            for each in self._captures_of(url):
                if each.status < 400 and (each.location or each.media_type not in HTML_TYPES):
                    waiting += (part for part, is_link in references_of(self._archive, each) if not is_link)
                    if not (each.location or _MAY_BE_SHARED(each.media_type)):
                        yield each.url

    def _captures_of(self, url: str) -> list[Capture]:
        """Each version under either scheme, or else what replay gives in its place."""
        held = (each for form in (url, with_other_scheme(url)) for each in self._archive.select(of_url(form)))
        if distinct := {(each.url, each.digest, each.location): each for each in held}:
            return list(distinct.values())
        alike = self._matcher.under_either_scheme(Wanted(url))
        return [alike] if alike else []
