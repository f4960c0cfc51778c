"""Tells visits from the requests alone, for a browser that is not ours."""

from webkeep import urls
from webkeep.browser.source import Asking
from webkeep.model.headers import Headers, status_of
from webkeep.record.backlog import Backlog
from webkeep.record.viewing import Viewing

_MOST_OPEN = 30


class Guesses:
    def __init__(self, backlog: Backlog) -> None:
        self._backlog = backlog
        self._open: dict[str, Viewing] = {}

    def note(self, asking: Asking, head: bytes) -> None:
        headers, url = asking.headers, asking.url
        referrer, role = urls.normalize(headers.get("referer")), headers.get("sec-fetch-dest")
        is_page = role == "document" if role else not referrer or "text/html" in headers.get("accept")
        is_html = "html" in Headers(head).get("content-type") and status_of(head) // 100 != 3
        if is_page and (is_html or status_of(head) == 304):
            if earlier := self._open.pop(url, None):
                earlier.end()
            self._open[url] = Viewing(url, referrer, parts={url}, sought={url})
            self._backlog.watch(self._open[url])
            if len(self._open) > _MOST_OPEN:
                self._open.pop(next(iter(self._open))).end()
        elif referrer and (viewing := self._page_of(referrer)):
            viewing.add_part(url)
            if status_of(head) != 206:
                viewing.sought.add(url)

    def _page_of(self, referrer: str) -> Viewing | None:
        """The referrer may be just its origin, or one of its style sheets."""
        alike = (
            each
            for each in reversed(self._open.values())
            if referrer in each.parts or each.url.startswith(referrer)
        )
        return next(alike, None)
