"""Which captures would mislead a tool that knows only URLs and times. An export marks their addresses."""

from collections.abc import Iterable
from contextlib import suppress

from cachetools import LRUCache

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import Capture, by_device, of_url
from webkeep.model.errors import ArchiveError
from webkeep.model.headers import Headers
from webkeep.policy.variants import NAVIGATION, differing, fitting

_REMEMBERED = 10_000


class Variants:
    """`captures` are all that are exported. With `marks_phones`, a phone's version counts as one too."""

    def __init__(self, archive: Archive, captures: Iterable[Capture], marks_phones: bool) -> None:
        self._archive, self._marks_phones = archive, marks_phones
        self._router_arguments: set[tuple[str, str]] = set()
        """Hosts and query arguments, such as `_rsc`, that stand for headers about the previous page."""
        latest: LRUCache[tuple[str, str], Capture] = LRUCache(_REMEMBERED)
        for capture in filter(_may_be_router_data, captures):
            page, name = _split(capture.url)
            other, latest[page, name] = latest.get((page, name)), capture
            is_new = (key := (urls.host_of(page), name)) not in self._router_arguments
            if is_new and other and other.url != capture.url and self._varies_between(other, capture):
                self._router_arguments.add(key)

    def __contains__(self, capture: Capture) -> bool:
        if (
            self._marks_phones
            and capture.device
            and (best := self._archive.find(capture.url))
            and not best.device
        ):
            return True
        if capture.variant in (None, NAVIGATION) or capture.method != "GET":
            return False
        return self._is_router_data(capture) or self._has_a_rival(capture)

    def _has_a_rival(self, capture: Capture) -> bool:
        """Whether a reader gets something else at its URL."""
        rivals = [
            each
            for each in self._archive.select(of_url(capture.url).where(by_device(capture.device)))
            if each.crawl == capture.crawl
            or (each.is_plain and "html" in each.media_type and not capture.is_plain)
        ]
        return all(each.digest != capture.digest for each in fitting(rivals, NAVIGATION))

    def _is_router_data(self, capture: Capture) -> bool:
        """Other tools would replay it for any value of its argument. Without it, a router loads the page."""
        if not _may_be_router_data(capture):
            return False
        page, name = _split(capture.url)
        if (urls.host_of(page), name) not in self._router_arguments or not self._archive.find(page):
            return False
        return self._archive.latest_posted(page) is None  # Or they would give the POST's answer instead.

    def _varies_between(self, one: Capture, other: Capture) -> bool:
        with suppress(ArchiveError):
            named = ",".join(Headers(self._archive.head(other)).all("vary")).lower().split(",")
            return not differing(one.variant, other.variant).isdisjoint(map(str.strip, named))
        return False


def _may_be_router_data(capture: Capture) -> bool:
    return (
        capture.method == "GET"
        and "?" in capture.url
        and not capture.is_plain
        and "html" not in capture.media_type
    )


def _split(url: str) -> tuple[str, str]:
    """The URL without its last argument, and that one's name."""
    address, _, query = url.partition("?")
    rest, _, last = query.rpartition("&")
    return f"{address}?{rest}" if rest else address, last.partition("=")[0]
