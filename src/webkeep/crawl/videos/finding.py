"""yt-dlp, which knows where a player keeps its videos. It reaches the web only through the crawl."""

import io
import urllib.request
from collections.abc import Callable, Mapping
from email.message import Message
from typing import Any, NamedTuple
from urllib.response import addinfourl

from yt_dlp import YoutubeDL
from yt_dlp.networking import Request, RequestDirector, RequestHandler, Response
from yt_dlp.networking.exceptions import HTTPError, TransportError

from webkeep import urls
from webkeep.model.headers import Headers
from webkeep.policy.scope import MAX_REDIRECTS
from webkeep.replay.videos import Video

MOST_VIDEOS = 20
"""Of one player."""

_WHOLE = "[protocol~='^https?$']"
_FORMATS = f"best{_WHOLE}/bestvideo{_WHOLE}+bestaudio{_WHOLE}/best[protocol^=m3u8]"
"""Those that a browser plays without a script."""


class Reply(NamedTuple):
    status: int
    headers: Headers
    body: bytes


Ask = Callable[[str, str, Mapping[str, str], bytes], Reply | str]
"""From a method, a URL, headers and a body, to the reply or the reason that there is none."""


class NoVideoError(Exception):
    """The message says why."""


def find_videos(player: str, page: str, ask: Ask) -> list[Video]:
    """It blocks, so call it in a thread. Raises NoVideoError."""

    class Finder(YoutubeDL):  # type: ignore[misc]
        def build_request_director(self, *_: object) -> RequestDirector:
            director = RequestDirector(logger=_Silence())
            director.add_handler(_CrawlRH(ask, self.cookiejar, self.params["http_headers"]))
            return director

    options = {
        "format": _FORMATS,
        "playlistend": MOST_VIDEOS,
        "noplaylist": True,
        "http_headers": {"Referer": page},
    }
    try:
        with Finder(
            options | {"logger": _Silence(), "cachedir": False, "extractor_retries": 0, "color": "never"}
        ) as finder:
            found = finder.extract_info(player, download=False)
        videos = [
            _video_of(each) for each in found.get("entries", [found]) if each and not each.get("is_live")
        ]
    except Exception as error:  # An odd page can make it raise anything.
        raise NoVideoError(str(error).removeprefix("ERROR: ")[:300] or type(error).__name__) from None
    if not (playable := list(filter(None, videos))):
        raise NoVideoError("it is a live broadcast, or has no file")
    return playable


def _video_of(found: dict[str, Any]) -> Video | None:
    url, sound, *_ = [
        *(urls.normalize(each.get("url") or "") for each in found.get("requested_formats", [found])),
        None,
    ]
    return (
        Video(url, found.get("title") or "", sound, urls.normalize(found.get("thumbnail") or ""))
        if url
        else None
    )


class _Silence:
    def __getattr__(self, _: str) -> Callable[..., None]:
        return lambda *_, **__: None


class _CrawlRH(RequestHandler):  # type: ignore[misc]
    """yt-dlp requires that a handler's name end in RH."""

    _SUPPORTED_URL_SCHEMES = ("http", "https")
    _SUPPORTED_PROXY_SCHEMES = _SUPPORTED_FEATURES = None

    def __init__(self, ask: Ask, cookiejar: object, headers: object) -> None:
        super().__init__(logger=_Silence(), cookiejar=cookiejar, headers=headers)
        self._ask = ask

    def _check_extensions(self, extensions: dict[str, object]) -> None:
        for name in ("cookiejar", "timeout", "legacy_ssl", "keep_header_casing"):
            extensions.pop(name, None)

    def _send(self, request: Request) -> Response:
        method, url, body = request.method, urls.normalize(request.url), request.data or b""
        for _ in range(MAX_REDIRECTS):
            if url is None or not (urls.is_http(url) and isinstance(body, bytes)):
                break
            cookies = (jar := self._get_cookiejar(request)).get_cookie_header(url)
            reply = self._ask(
                method, url, self._get_headers(request) | ({"Cookie": cookies} if cookies else {}), body
            )
            if isinstance(reply, str):
                raise TransportError(reply)
            said = Message()
            for cookie in reply.headers.all("set-cookie"):
                said["Set-Cookie"] = cookie
            jar.extract_cookies(addinfourl(io.BytesIO(), said, url), urllib.request.Request(url))
            if not (300 <= reply.status < 400 and (location := reply.headers.get("location"))):
                return _response(url, reply)
            url = urls.Resolver(url).resolve(location)
            method, body = ("GET", b"") if method == "POST" and reply.status < 307 else (method, body)
        raise TransportError("it leads to no web address")


def _response(url: str, reply: Reply) -> Response:
    headers = {
        name: value
        for name, value in reply.headers
        if name.lower() not in ("content-encoding", "content-length")
    }
    response = Response(io.BytesIO(reply.body), url, headers, reply.status)
    if reply.status >= 400:
        raise HTTPError(response)
    return response
