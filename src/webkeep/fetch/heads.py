"""The header lines of a request."""

from webkeep import urls
from webkeep.model.exchange import Request
from webkeep.model.settings import Settings
from webkeep.policy.secrets import Credentials

_ACCEPT_PAGE = "Accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
_ACCEPT_ENCODING = "Accept-Encoding: gzip, deflate, br, zstd"
# A name without a value keeps libcurl from adding its own.
_UNLESS_GIVEN = {"content-type": "Content-Type:", "expect": "Expect:"}


class Heads:
    def __init__(self, settings: Settings, credentials: Credentials) -> None:
        self._credentials = credentials
        self._user_named = tuple(header.partition(":")[0].lower() + ":" for header in settings.headers)

    def lines(self, request: Request) -> list[bytes]:
        if request.browser_headers is None:
            headers = ["Accept: */*" if request.requisite else _ACCEPT_PAGE, _ACCEPT_ENCODING]
            if referrer := _referrer(request):
                headers.append(f"Referer: {referrer}")
        else:
            given = {
                name.lower(): f"{name}: {value}" if value else f"{name};"
                for name, value in request.browser_headers
            }
            headers = [line for name, line in (_UNLESS_GIVEN | given).items() if name != "cookie"]
            headers += [_ACCEPT_ENCODING] * ("accept-encoding" not in given)
        if self._user_named:
            headers = [header for header in headers if not header.lower().startswith(self._user_named)]
        headers += request.conditions
        headers += self._credentials.headers_for(request.url)
        if request.device:
            headers = [line for line in headers if not line.lower().startswith(("user-agent", "sec-ch-ua"))]
            headers += request.device.headers
        return [header.encode(errors="surrogateescape") for header in headers]

    def cookies(self, request: Request) -> bytes:
        """Those that do not come from the jar."""
        if request.browser_headers is None:
            return self._credentials.cookies_for(request.url).encode(errors="surrogateescape")
        cookies = [value for name, value in request.browser_headers if name.lower() == "cookie"]
        cookies.append(self._credentials.cookies_for(request.url))
        return "; ".join(filter(None, cookies)).encode(errors="surrogateescape")


def _referrer(request: Request) -> str | None:
    """As browsers send it: whole within an origin, and otherwise the origin alone."""
    if not request.referrer:
        return None
    origin = urls.origin_of(request.referrer)
    if origin == urls.origin_of(request.url):
        return request.referrer if len(request.referrer) <= 4096 else origin + "/"
    return None if origin.startswith("https") and request.url.startswith("http:") else origin + "/"
