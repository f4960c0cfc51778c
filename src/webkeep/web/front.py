"""The front door: it sends each request to the library or the sandbox, or turns it away."""

import re

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from webkeep.fetch.peers import is_another_users
from webkeep.web.access import BY_PASSWORD
from webkeep.web.addresses import Place
from webkeep.web.context import API, Services, redirect, sent_address
from webkeep.web.policies import SESSION_COOKIE, TICKET_COOKIE, library_headers, sandbox_headers

_ASK_FOR_PASSWORD = {"WWW-Authenticate": 'Basic realm="webkeep", charset="UTF-8"'}

_Admission = tuple[ASGIApp, str | None]
"""What answers a request, and its curator's session. The public has none."""


class Front:
    def __init__(self, services: Services, library: ASGIApp, public: ASGIApp, sandbox: ASGIApp) -> None:
        self._services = services
        self._library = library
        self._public = public
        self._sandbox = sandbox
        # Without a password, the port would open to all users what the folder keeps from them.
        self._is_for_one_user = services.access.is_open and services.archive.folder.is_private()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._is_for_one_user and "client" in scope and is_another_users(scope["client"], scope["server"]):
            why = "This archive belongs to another user. They can share it by setting WEBKEEP_PASSWORD."
            await PlainTextResponse(why, 403)(scope, receive, send)
            return
        request, addresses = Request(scope), self._services.addresses
        host = request.headers.get("host", "").lower()
        if place := addresses.sandbox_at(host):
            app, session = await self._into_the_sandbox(request)
            headers = sandbox_headers(place)
        elif place := addresses.library_at(host):
            app, session = await self._into_the_library(request, place)
            headers = library_headers(addresses.sandbox_for(place), addresses.for_replay(place))
        else:
            why = "This server does not answer to that host name. If it should, start it with --public-url."
            await PlainTextResponse(why, 421)(scope, receive, send)
            return

        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                sent = MutableHeaders(scope=message)
                for name, value in headers.items():
                    sent.setdefault(name, value)
            await send(message)

        if place.prefix and scope["path"] == place.prefix:
            app = RedirectResponse(place.prefix + "/")
        elif scope["path"].startswith(place.prefix + "/"):  # A proxy may or may not have taken it off.
            scope = {**scope, "path": scope["path"].removeprefix(place.prefix)}
            scope["raw_path"] = scope["raw_path"].removeprefix(place.prefix.encode())
        await app(
            {**scope, "services": self._services, "place": place, "session": session},
            receive,
            send_with_policy,
        )

    async def _into_the_library(self, request: Request, library: Place) -> _Admission:
        site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
        is_foreign = site not in (None, "none", "same-origin") or origin not in (None, library.origin)
        # Another site may link to a page. It may not act, nor learn what is here by embedding it.
        is_link = request.method == "GET" and request.headers.get("sec-fetch-dest") == "document"
        if is_foreign and not is_link:
            return PlainTextResponse("Requests from other sites are refused.", 403), None
        path, access = request.scope["path"], self._services.access
        if path.startswith((API, library.prefix + API)):
            return await self._without_token(request) or self._library, BY_PASSWORD
        # With a password the move comes at once, so that the browser asks for it under one name only.
        is_replay = re.search(r"/web/(?!\d*id_/|timemap/|cdx)|/review/page$", path)
        moved = self._services.addresses.for_replay(library)
        if is_link and moved != library and (is_replay or not access.is_open):
            return redirect(moved.url + sent_address(request).removeprefix(moved.prefix)), None
        if session := access.session_of(request.cookies.get(SESSION_COOKIE, "")):
            return self._library, session
        return await self._by_password(request, self._library, self._public)

    async def _into_the_sandbox(self, request: Request) -> _Admission:
        is_foreign = request.headers.get("sec-fetch-site") not in (None, "none", "same-origin")
        if is_foreign and request.headers.get("sec-fetch-mode") != "navigate":
            return PlainTextResponse("Requests from other sites are refused.", 403), None
        tickets = (request.query_params.get("ticket", ""), request.cookies.get(TICKET_COOKIE, ""))
        if any(map(self._services.access.honours, tickets)):
            return self._sandbox, BY_PASSWORD
        if self._services.access.has_a_public:  # An archived script may send any header, so none counts.
            return self._sandbox, None
        return await self._by_password(request, self._sandbox, self._sandbox)

    async def _without_token(self, request: Request) -> Response | None:
        access = self._services.access
        if not access.has_token:
            return JSONResponse({"error": "The API is off. Set WEBKEEP_TOKEN before serving."}, 403)
        if await access.accepts_token(request.headers.get("authorization", "")):
            return None
        why = "The API needs its token, in the header 'Authorization: Bearer TOKEN'."
        return JSONResponse({"error": why}, 401, {"WWW-Authenticate": "Bearer"})

    async def _by_password(
        self, request: Request, for_curators: ASGIApp, for_the_public: ASGIApp
    ) -> _Admission:
        access, authorization = self._services.access, request.headers.get("authorization", "")
        if await access.accepts(authorization):
            return for_curators, BY_PASSWORD
        if access.has_a_public and not authorization:
            return for_the_public, None
        why = "This archive needs its password, with any user name."
        return PlainTextResponse(why, 401, _ASK_FOR_PASSWORD), None
