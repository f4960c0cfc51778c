"""Tells visits from the requests alone, for a browser that is not ours."""

from webkeep import urls
from webkeep.browser.source import BrowserRequest
from webkeep.model import clock
from webkeep.model.headers import Headers, status_of
from webkeep.record.viewing import Sources, Viewing
from webkeep.record.write_queue import WriteQueue

_MOST_OPEN = 30


class Guesses:
    def __init__(self, write_queue: WriteQueue) -> None:
        self._write_queue = write_queue
        self._open: dict[str, Viewing] = {}
        self._sources = Sources()

    def note(self, request: BrowserRequest, head: bytes) -> None:
        url, referrer = request.url, urls.normalize(request.headers.get("referer"))
        if _is_page(request, head):
            if earlier := self._open.pop(url, None):
                earlier.end()
            source = self._sources.source_of(url, referrer)
            posted_at = 0 if request.method == "GET" else clock.now()
            self._open[url] = Viewing(url, source, parts={url}, sought={url}, posted_at=posted_at)
            self._sources.note(url, url)
            self._write_queue.watch(self._open[url])
            if len(self._open) > _MOST_OPEN:
                self._open.pop(next(iter(self._open))).end()
        elif referrer and (viewing := self._page_of(referrer)):
            viewing.add_part(url)
            if status_of(head) != 206:
                viewing.sought.add(url)

    def note_left_out(self, request: BrowserRequest, head: bytes) -> None:
        if _is_page(request, head):
            self._sources.note(request.url, None)

    def _page_of(self, referrer: str) -> Viewing | None:
        """The referrer may be just its origin, or one of its style sheets."""
        for viewing in reversed(self._open.values()):
            if referrer in viewing.parts or viewing.url.startswith(referrer):
                return viewing
        return None


def _is_page(request: BrowserRequest, head: bytes) -> bool:
    header, status = request.headers.get, status_of(head)
    role = header("sec-fetch-dest")
    is_for_a_page = role == "document" if role else not header("referer") or "text/html" in header("accept")
    is_html = "html" in Headers(head).get("content-type") and status // 100 != 3
    return is_for_a_page and (is_html or status == 304)
