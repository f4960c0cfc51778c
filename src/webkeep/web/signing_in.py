"""How curators get in, and out again, where the archive is open to the public."""

from urllib.parse import urlencode

from anyio import from_thread
from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse, Response

from webkeep.web.access import LIFETIME
from webkeep.web.context import EVERY_METHOD, Call, route, sent_address
from webkeep.web.policies import SESSION_COOKIE
from webkeep.web.render import page


def _form(call: Call, status: int = 200, problem: str | None = None) -> Response:
    return page(call, "sign_in.html", status, problem=problem)


def _sign_in(call: Call) -> Response:
    access, onward = call.services.access, call.query.get("next", "")
    if not from_thread.run(access.is_the_password, call.form(strips=False).get("password", "")):
        return _form(call, 403, "That is not the password.")
    is_ours = (
        onward.startswith("/")
        and onward[1:2] not in ("/", "\\")
        and onward.isascii()
        and onward.isprintable()
    )
    return _with_cookie(call, call.see(onward if is_ours else "/"), access.new_session(), LIFETIME)


def _sign_out(call: Call) -> Response:
    call.services.access.end(call.session)
    return _with_cookie(call, call.see("/"), "", 0)


def _for_curators(call: Call) -> Response:
    """The same for any address, so that it does not tell which ones exist."""
    if call.request.method == "GET" and "text/html" in call.header("accept"):
        return call.see(f"/sign-in?{urlencode({'next': sent_address(call.request)})}")
    return PlainTextResponse("Only a curator who has signed in can do that.\n", 403)


def _signed_in_already(call: Call) -> Response:
    if not call.services.access.has_a_public:
        raise HTTPException(404)
    return call.see("/")


def _with_cookie(call: Call, response: Response, value: str, seconds: int) -> Response:
    is_secure = call.place.origin.startswith("https:")
    response.set_cookie(
        SESSION_COOKIE, value, seconds, path=call.place.prefix + "/", secure=is_secure, httponly=True
    )
    return response


ROUTES = [route("/sign-in", _signed_in_already, ("GET", "POST")), route("/sign-out", _sign_out, ("POST",))]
PUBLIC_ROUTES = [route("/sign-in", _form), route("/sign-in", _sign_in, ("POST",))]
ALL_ELSE = route("/{path:anything}", _for_curators, EVERY_METHOD)
