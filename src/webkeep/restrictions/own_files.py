"""The pictures, media and documents that go with the pages of an access rule."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import ALL_CAPTURES, IS_WEB, Capture, key_starts_with
from webkeep.db.schema import captures
from webkeep.restrictions.blocks import Blocks
from webkeep.restrictions.file_walk import MAY_BE_SHARED, PAGES, FileWalk
from webkeep.restrictions.rules import AccessRule

_c = captures.c


def own_files(archive: Archive, rule: AccessRule, in_force: Sequence[AccessRule]) -> list[str]:
    """Those that no readable page uses. For an exception, those of its pages that other rules block.

    It may read every page in the archive, and so is asked only when a rule is made.
    """
    alone = Blocks(archive, [replace(rule, access="block")])
    used = FileWalk(archive)
    files = {url for page in _versions(archive, alone, is_blocked=True) for url in used.new_files_of(page)}
    if rule.access == "allow":
        return sorted(files & {url for each in in_force if each.access != "allow" for url in each.files})
    # A new walk, since the first would pass over the files that it has seen.
    files, used = {url for url in files if not alone.rules_for(url)}, FileWalk(archive)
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
    for host in {urls.site_key(urls.surt(url)) for url in files}:
        held = ALL_CAPTURES.where(key_starts_with(host), IS_WEB, _c.status == 200, _c.size > 0)
        originals = defaultdict[str, set[str]](set)
        for each in archive.rows(held, is_long=True):
            if each.url in files:
                originals[each.digest].add(each.url)
        for each in archive.rows(held, is_long=True):
            if each.digest in originals and each.url not in files and not MAY_BE_SHARED(each.media_type):
                copies[each.url] |= originals[each.digest]
    return copies


def _versions(archive: Archive, blocks: Blocks, is_blocked: bool) -> Iterator[Capture]:
    pages = map(Capture._make, archive.rows(PAGES.order_by(_c.key, _c.url), is_long=True))
    wanted = (each for each in pages if bool(blocks.rule_against(each)) == is_blocked)
    for _, alike in groupby(wanted, lambda each: each.url):
        yield from {each.digest: each for each in alike}.values()
