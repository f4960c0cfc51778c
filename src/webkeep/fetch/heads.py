"""The header lines of a request, which are Chrome's but for what `docs/crawling.md` lists."""

import re
from functools import lru_cache

from webkeep import urls
from webkeep.model.devices import LANGUAGES, client_hints
from webkeep.model.exchange import Request
from webkeep.model.headers import Headers
from webkeep.model.settings import Settings
from webkeep.policy import variants
from webkeep.policy.secrets import Credentials

_IMAGES = "image/avif,image/webp,image/apng"
_NAVIGATIONS = ("document", "iframe", "object", "embed")
_ACCEPT = {
    **dict.fromkeys(
        _NAVIGATIONS, f"text/html,application/xhtml+xml,application/xml;q=0.9,{_IMAGES},*/*;q=0.8"
    ),
    "image": f"{_IMAGES},image/svg+xml,image/*,*/*;q=0.8",
    "style": "text/css,*/*;q=0.1",
}
_NOT_FOR_EVERY_READER = re.compile(r"image/jxl,|,application/signed-exchange[^,]*")
_BY_EXTENSION = {
    extension: destination
    for destination, extensions in {
        "font": "woff woff2 ttf otf eot",
        "video": "mp4 m4v webm ogv mov",
        "audio": "mp3 m4a aac wav ogg oga opus flac",
        "style": "css",
        "script": "js mjs",
        "empty": "json xml txt pdf swf wasm vtt m3u8 mpd ts m4s zip",
    }.items()
    for extension in extensions.split()
}
_LONGEST_REFERRER = 4096
# A name without a value keeps libcurl from adding its own.
_UNLESS_GIVEN = {"content-type": "Content-Type:", "expect": "Expect:"}


class Heads:
    def __init__(self, settings: Settings, credentials: Credentials) -> None:
        self._credentials = credentials
        self._user_agent = settings.user_agent
        self.user_named = tuple(header.partition(":")[0].lower() for header in settings.headers)

    def lines(self, request: Request) -> list[bytes]:
        agent = request.device.user_agent if request.device else self._user_agent
        headers = (_our_own if request.browser_headers is None else _passed_on)(request, agent)
        if self.user_named:
            headers = [line for line in headers if line.partition(":")[0].lower() not in self.user_named]
        headers += request.conditions
        headers += self._credentials.headers_for(request.url)
        if request.device and "user-agent" in self.user_named:
            headers = [line for line in headers if not line.lower().startswith("user-agent:")]
            headers.append(f"User-Agent: {agent}")
        return [header.encode(errors="surrogateescape") for header in headers]

    def cookies(self, request: Request) -> bytes:
        """Those that do not come from the jar."""
        if request.browser_headers is None:
            return self._credentials.cookies_for(request.url).encode(errors="surrogateescape")
        cookies = [value for name, value in request.browser_headers if name.lower() == "cookie"]
        cookies.append(self._credentials.cookies_for(request.url))
        return "; ".join(filter(None, cookies)).encode(errors="surrogateescape")


def variant_of(request: Request) -> str:
    if request.browser_headers is not None:
        return variants.variant_of(request.browser_headers)
    return variants.variant_of(Headers("\n".join(["", *_our_own(request, "")]).encode(errors="replace")))


def _destination_of(request: Request) -> str:
    """In the words of Sec-Fetch-Dest. A part of which nothing is known is most likely a picture."""
    if request.options.destination or not request.requisite:
        return request.options.destination or "document"
    return _BY_EXTENSION.get(request.url.partition("?")[0].rpartition(".")[2].lower(), "image")


def _our_own(request: Request, agent: str) -> list[str]:
    url, options, destination = request.url, request.options, _destination_of(request)
    asker = options.origin or (request.referrer and urls.origin_of(request.referrer))
    site = _relation(asker, urls.origin_of(url)) if urls.is_secure(url) else None
    is_cors = options.is_cors or destination in ("font", "manifest")
    before, after = _around_the_referrer(agent, destination, is_cors, site)
    headers = [f"Origin: {asker}"] * bool(
        asker and is_cors and (destination != "manifest" or site != "same-origin")
    )
    headers += before
    if referrer := _referrer(request):
        headers.append(f"Referer: {referrer}")
    headers += after
    return _with_variant(headers, request.variant) if request.variant else headers


@lru_cache(maxsize=256)
def _around_the_referrer(
    agent: str, destination: str, is_cors: bool, site: str | None
) -> tuple[list[str], list[str]]:
    """`site` is None for an origin that is not secure, to which browsers say less."""
    is_navigation = destination in _NAVIGATIONS
    headers = [*client_hints(agent)] if site else []
    headers += ["Upgrade-Insecure-Requests: 1"] * is_navigation
    headers += [f"User-Agent: {agent}", f"Accept: {_ACCEPT.get(destination, '*/*')}"]
    if site:
        plain_mode = "navigate" if is_navigation else "same-origin" if destination == "track" else "no-cors"
        headers += [f"Sec-Fetch-Site: {site}", f"Sec-Fetch-Mode: {'cors' if is_cors else plain_mode}"]
        headers += ["Sec-Fetch-User: ?1"] * (destination == "document")
        headers.append(f"Sec-Fetch-Dest: {destination}")
    return headers, [_accept_encoding(destination in ("audio", "video")), f"Accept-Language: {LANGUAGES}"]


def _with_variant(headers: list[str], variant: str) -> list[str]:
    given = dict(variants.set_by_script(variant))
    if origin := variants.headers_of(variant).get("origin"):
        given["origin"] = origin
    kept = (line for line in headers if line.partition(":")[0].lower() not in given)
    return [*kept, *(_line(*each) for each in given.items())]


def _passed_on(request: Request, agent: str) -> list[str]:
    given = {name.lower(): _line(name, value) for name, value in request.browser_headers or ()}
    given.pop("cookie", None)
    hints: tuple[str, ...] = ()
    if "user-agent" not in given:  # It is from a tab of ours, and not from a person's browser.
        ours = [given.pop(name, None) for name in ("sec-ch-ua", "sec-ch-ua-mobile", "sec-ch-ua-platform")]
        hints = client_hints(agent) if any(ours) else ()
        given["user-agent"] = f"User-Agent: {agent}"
        if "accept" in given:
            given["accept"] = _NOT_FOR_EVERY_READER.sub("", given["accept"])
    is_media = given.get("sec-fetch-dest", "").endswith((" audio", " video"))
    given.setdefault("accept-encoding", _accept_encoding(is_media))
    return [*hints, *(_UNLESS_GIVEN | given).values()]


def _line(name: str, value: str) -> str:
    return f"{name}: {value}" if value else f"{name};"


def _accept_encoding(is_media: bool) -> str:
    """Not zstd, which other tools would replay as noise."""
    return f"Accept-Encoding: {'identity' if is_media else 'gzip, br'}"


def _relation(asker: str | None, origin: str) -> str:
    if asker in (None, "", origin):
        return "same-origin" if asker else "none"
    one, other = ((each[:5], urls.domain_of(each + "/")) for each in (str(asker), origin))
    return "same-site" if one == other else "cross-site"


def _referrer(request: Request) -> str | None:
    if not request.referrer:
        return None
    origin = urls.origin_of(request.referrer)
    whole = request.referrer if len(request.referrer) <= _LONGEST_REFERRER else origin + "/"
    is_own = origin == urls.origin_of(request.url)
    is_downgrade = not is_own and origin.startswith("https") and not request.url.startswith("https")
    match request.options.referrer_policy:
        case "no-referrer":
            return None
        case "unsafe-url":
            return whole
        case "origin":
            return origin + "/"
        case "same-origin":
            return whole if is_own else None
        case "origin-when-cross-origin":
            return whole if is_own else origin + "/"
        case "no-referrer-when-downgrade":
            return None if is_downgrade else whole
        case "strict-origin":
            return None if is_downgrade else origin + "/"
    return whole if is_own else None if is_downgrade else origin + "/"
