"""A page of a mirror: its forms, its encoding, and the script that keeps its own scripts working."""

import html
import json
import re
from functools import lru_cache
from urllib.parse import quote

from webkeep import urls
from webkeep.export.links import MISSING, Links, Targets
from webkeep.export.markup import Attributes, Markup
from webkeep.export.names import OWN, quoted
from webkeep.export.plan import Planned
from webkeep.export.runtime import RUNTIME
from webkeep.extract.document import Document
from webkeep.extract.forms import search_field_of
from webkeep.model.headers import Headers
from webkeep.model.links import Kind
from webkeep.replay.cookies import public_cookies
from webkeep.urls import Resolver

SEARCH = f"{OWN}/search.html"
_KEEPS_FRAGMENT = (
    "<script>const [to] = document.links; location.replace(to.href + (to.hash ? '' : location.hash))</script>"
)
_CHARSET = '<meta charset="utf-8">'
_NOTICE = (
    '<small data-webkeep style="display:block;padding:.3em .6em;color:#222;background:#fdf3d7">'
    "This is an archived copy, so this form cannot be sent.</small>"
)
_START = re.compile(
    r"(?:\s*+(?:<!--.*?-->|<\?[^>]*+>|<!doctype[^>]*+>|<html\b[^>]*+>|<head(?:\s[^>]*+)?>))*+",
    re.IGNORECASE | re.DOTALL,
)
_FORM_END = re.compile(r"</form|\Z", re.IGNORECASE)
_HAS_SCRIPT = re.compile(r"<script", re.IGNORECASE).search
_LONGEST_FORM = 30_000
_search_field = lru_cache(maxsize=200)(search_field_of)


class PageRewriter:
    def __init__(self, targets: Targets) -> None:
        self.has_scripts = self.has_server_search = self.has_static_search = False
        self.disabled_forms = 0
        self._targets = targets
        self._may_be_fetched = targets.plan.snapshot.has_run_scripts()

    def rewrite(self, page: Planned, document: Document, headers: Headers, still: str | None = None) -> bytes:
        """`still` is the path of a still copy to offer."""
        encoding, self._text = document.decode()
        self._text = self._text.removeprefix("\ufeff")
        if refresh := headers.get("refresh"):
            self._text += f'<meta http-equiv="refresh" content="{html.escape(refresh)}">'
        plan, self._url = self._targets.plan, page.url
        self._links = Links(self._targets, Resolver(page.capture.url, encoding), page.path)
        self._is_in_posted_form = self._has_menu_form = False
        has_script = bool(_HAS_SCRIPT(self._text))
        markup = Markup(self._links, self._on_tag, is_read_by_scripts=has_script or self._may_be_fetched)
        text, head = markup.rewrite(self._text), _CHARSET
        address, has_query, _ = page.url.partition("?")
        front = plan.front_of(address)
        if markup.has_scripts or self._has_menu_form or (front == page.path and plan.has_queries_at(address)):
            self.has_scripts |= markup.has_scripts
            about = {
                "url": page.url,
                "path": quoted(page.path),
                "keepsAddress": front == page.path
                or bool(has_query and (front or "").endswith((".html", ".htm"))),
                "cookies": public_cookies(headers),
                "density": None if page.capture.is_recorded else 1,
                "still": still,
                "hasImportMap": "importmap" in text,
            }
            head += _runtime_for(self._links, about)
        start = _START.match(text)
        assert start
        return (text[: start.end()] + head + text[start.end() :]).encode(errors="replace")

    def _on_tag(self, tag: str, attributes: Attributes, position: int) -> str:
        if tag == "form":
            return self._on_form(attributes, position)
        if tag == "/form":
            self._is_in_posted_form = False
        elif self._is_in_posted_form and _is_only_for_sending(tag, attributes):
            attributes["disabled"] = ""
            attributes.pop("formaction", None)
        return ""

    def _on_form(self, attributes: Attributes, position: int) -> str:
        given, links, plan = attributes.get("action"), self._links, self._targets.plan
        action = links.resolver.resolve(given) if given else self._url
        method = (attributes.get("method") or "").strip().lower()
        if action is None or method == "dialog":
            return ""
        end = _FORM_END.search(self._text, position)
        is_short = end is not None and end.start() - position < _LONGEST_FORM
        field = _search_field(self._text[position : end.start()]) if end and is_short else None
        address = action.partition("?")[0]
        is_ignored = field and method != "post" and address in self._targets.ignoring_queries
        if is_ignored and (path := self._targets.path_of(address)):
            self.has_static_search = True
            attributes["action"] = links.to_file(path)
        elif field and urls.host_of(action) in plan.roots:
            self.has_server_search = True
            attributes["action"] = f"{links.to_file(SEARCH)}#{quote(field)}"
            attributes.update({"method": "get"} if method == "post" else {})
        elif method == "post" and not plan.has_answers_to_posts(action):
            self._is_in_posted_form = True
            self.disabled_forms += 1
            attributes.update(action="#", method="dialog")  # Outside a dialog, such a form sends nothing.
            return _NOTICE
        elif urls.host_of(action) in plan.roots or self._targets.is_sealed:
            self._has_menu_form = True
            attributes["action"] = links.to_file(MISSING)
        return ""


def _is_only_for_sending(tag: str, attributes: Attributes) -> bool:
    """Some sites put a whole page into one form, with menus and buttons that scripts work."""
    kind = (attributes.get("type") or ("submit" if tag == "button" else "")).lower()
    is_for_sending = tag in ("input", "button") and kind in ("submit", "image", "password", "file")
    return (is_for_sending or tag == "textarea") and not any(name.startswith("on") for name in attributes)


def forwarding_page(targets: Targets, path: str, address: str, target: str | None) -> bytes:
    """`target` is for a reader who brings no query. The mirror's script knows where the others should go."""
    links, plan = Links(targets, Resolver(address), path), targets.plan
    head = _CHARSET + (_runtime_for(links, {}) if plan.has_queries_at(address) else "")
    if target is None:
        body = "<title>Not archived</title><h1>Not archived</h1>"
        body += "<p>This is an archived copy of a site, and it does not have that page.</p>"
        body += f'<p><a href="{links.to_file("index.html")}">Go to the start page</a>'
    else:
        to = html.escape(links.to(Kind.PAGE, target))
        body = f'<meta http-equiv="refresh" content="0; url={to}"><title>Moved</title>'
        body += f'<p>This page is <a href="{to}">here</a>.{_KEEPS_FRAGMENT}'
    return f"<!doctype html>{head}{body}\n".encode()


def _runtime_for(links: Links, about: dict[str, object]) -> str:
    described = html.escape(json.dumps({name: value for name, value in about.items() if value}))
    return f'<script src="{links.to_file(RUNTIME)}" data-page="{described}"></script>'
