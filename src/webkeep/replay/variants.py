"""Whether a capture may answer a script that asks with other headers than its own request had."""

from collections.abc import Sequence
from itertools import combinations

from sqlalchemy import select

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import ALL_CAPTURES, Capture, key_starts_with
from webkeep.db.schema import captures
from webkeep.model.headers import Headers
from webkeep.policy import variants

_c = captures.c
_ROWS_SEARCHED, _PAIRS_COMPARED = 20_000, 10


def answers(archive: Archive, capture: Capture, wanted: str, others: Sequence[Capture]) -> bool:
    """Yes, unless the archive shows that the site heeds those headers. `others` are of the same URL."""
    own = variants.set_by_script(wanted)
    if not (own and capture.variant and (names := variants.differing(capture.variant, wanted))):
        return True
    if variants.set_by_script(capture.variant):
        return not any(_chooses(name, own.get(name), others) for name in names)
    if "html" not in capture.media_type:
        return True
    if "html" in own.get("accept", "html"):
        names.discard("accept")
    varies_by = ",".join(Headers(archive.head(capture)).all("vary")).lower().replace(" ", "").split(",")
    return names.isdisjoint(varies_by) and not _changes_other_pages(archive, capture.url, wanted)


def _chooses(name: str, value: str | None, others: Sequence[Capture]) -> bool:
    """Whether two requests that differed in this header's value alone got different answers."""
    named = [each for each in others if name in variants.set_by_script(each.variant)]
    return (value is not None and not variants.is_opaque(value)) and any(
        one.digest != other.digest
        and one.crawl == other.crawl
        and variants.differing(one.variant, other.variant) == {name}
        for one, other in combinations(named[: 2 * _PAIRS_COMPARED], 2)
    )


def _changes_other_pages(archive: Archive, url: str, wanted: str) -> bool:
    """Whether its host has answered such a request with something other than the page at that address."""
    of_the_host = key_starts_with(urls.site_key(urls.surt(url)))
    near = select(_c.id).where(of_the_host).limit(_ROWS_SEARCHED).correlate(None)
    named = (_c.variant.contains(f"{name}=", autoescape=True) for name in variants.set_by_script(wanted))
    alike = ALL_CAPTURES.where(_c.id.in_(near), _c.status == 200, _c.variant != variants.NAVIGATION, *named)
    for each in archive.select(alike.where(_c.method == "GET"), _ROWS_SEARCHED // 100):
        if variants.differing(each.variant, wanted) & {"accept"} or not variants.set_by_script(each.variant):
            continue
        page = archive.find(each.url)
        if page and page.title and (page.media_type, True) != (each.media_type, bool(each.title)):
            return True
    return False
