"""Says what it means for a copy that the site sent other pages in place of some."""

from collections.abc import Collection

from webkeep.archive.archive import Archive
from webkeep.model import clock
from webkeep.model.reasons import Substitute
from webkeep.model.verification import Verification
from webkeep.policy.blocks import looks_like_block_page
from webkeep.verify.coverage import Coverage, Withheld

_SEVERAL = 3


def note_withheld(
    found: Verification, archive: Archive, coverage: Coverage, among: Collection[str] = ()
) -> None:
    """A few sign-in pages are no fault, since any site may link to pages for its members or staff."""
    pages = [each for each in coverage.withheld() if not among or each.url in among]
    pages = [each for each in pages if not _is_mended(archive, each)]
    closed = [each for each in pages if each.reason == Substitute.SIGN_IN]
    count = len({each.url for each in closed})
    is_mostly_closed = any(each.is_seed for each in closed) or (
        count >= _SEVERAL and count > coverage.count_others()
    )
    for url, reason, has_failed, *_ in pages:
        if reason != Substitute.SIGN_IN or has_failed or is_mostly_closed or among:
            found.withheld[url] = reason
        found.was_shut_out |= has_failed and (reason == Substitute.BLOCK_PAGE or is_mostly_closed)


def _is_mended(archive: Archive, page: Withheld) -> bool:
    """Whether the real page has been captured since, as by a recording."""
    latest = archive.find(page.url)
    is_later = latest is not None and latest.time > (page.crawl_ended or clock.NEVER)
    return bool(is_later and latest and latest.status == 200 and not looks_like_block_page(latest.title))
