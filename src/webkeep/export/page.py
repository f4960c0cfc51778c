"""A page of a mirror: its forms, its encoding, and the script that keeps its own scripts working."""

import html
import json
import re
from functools import lru_cache, partial
from urllib.parse import quote

from webkeep import urls
from webkeep.export.links import AS_IT_IS, MISSING, Links, Targets
from webkeep.export.markup import Attributes, Markup
from webkeep.export.names import OWN
from webkeep.export.plan import Planned
from webkeep.extract.document import Document
from webkeep.extract.forms import search_field_of
from webkeep.replay.rules import ignores_search
from webkeep.urls import Resolver

RUNTIME, SEARCH = f"{OWN}/runtime.js", f"{OWN}/search.html"
_NOTICE = (
    '<small style="display:block;padding:.3em .6em;color:#222;background:#fdf3d7">'
    "This is an archived copy, so this form cannot be sent.</small>"
)
_CONTROLS = frozenset({"input", "button", "select", "textarea"})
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
        self.has_server_search = self.needs_runtime = False
        self.disabled_forms = 0
        self._targets = targets
        self._ignores_search = lru_cache(1000)(partial(ignores_search, targets.plan.snapshot.archive))

    def rewrite(self, page: Planned, document: Document, refresh: str = "") -> bytes:
        """`refresh` is that header, which a static server would not send."""
        encoding, self._text = document.decode()
        self._text = self._text.removeprefix("\ufeff")
        if refresh:
            self._text += f'<meta http-equiv="refresh" content="{html.escape(refresh)}">'
        plan, self._url = self._targets.plan, page.url
        has_script = bool(_HAS_SCRIPT(self._text))
        self._is_routed = has_script and plan.is_routed(page)
        own_folder = plan.roots[urls.host_of(page.url)] + urls.path_of(urls.folder_of(page.url))[1:]
        folder = quote(page.path.rpartition("/")[0])
        has_moved = folder != own_folder.rstrip("/") or "<base" in self._text[:20_000]
        prefix = AS_IT_IS if has_script and (has_moved or self._is_routed) else ""
        self._links = Links(self._targets, Resolver(page.capture.url, encoding), page.path, prefix)
        self._is_in_posted_form = self._has_menu_form = False
        markup = Markup(self._links, self._on_tag)
        text, head = markup.rewrite(self._text), '<meta charset="utf-8">'
        if markup.has_scripts or self._has_menu_form:
            self.needs_runtime = True
            about = {
                "url": page.url,
                "base": self._links.resolver.base,
                "isRouted": self._is_routed,
                "hasImportMap": "importmap" in text,
            }
            described = html.escape(json.dumps(about))
            head += f'<script src="{self._links.to_file(RUNTIME)}" data-page="{described}"></script>'
        start = _START.match(text)
        assert start
        return (text[: start.end()] + head + text[start.end() :]).encode(errors="replace")

    def _on_tag(self, tag: str, attributes: Attributes, position: int) -> str:
        if tag == "form":
            return self._on_form(attributes, position)
        if tag == "/form":
            self._is_in_posted_form = False
        elif tag in _CONTROLS and self._is_in_posted_form:
            attributes["disabled"] = ""
            attributes.pop("formaction", None)
        elif tag == "a" and self._is_routed and (href := attributes.get("href")) and not href.startswith("#"):
            attributes["data-webkeep-href"] = href  # Its router reads the site's own address.
        return ""

    def _on_form(self, attributes: Attributes, position: int) -> str:
        given, links = attributes.get("action"), self._links
        action = links.resolver.resolve(given) if given else self._url
        method = (attributes.get("method") or "").strip().lower()
        if action is None or method == "dialog":
            return ""
        end = _FORM_END.search(self._text, position)
        is_short = end is not None and end.start() - position < _LONGEST_FORM
        field = _search_field(self._text[position : end.start()]) if end and is_short else None
        address = action.partition("?")[0]
        is_ignored = field and method != "post" and self._ignores_search(address)
        if is_ignored and (path := self._targets.path_of(address)):
            attributes["action"] = links.to_file(path)
        elif field and self._targets.plan.roots.get(urls.host_of(action)) is not None:
            self.has_server_search = True
            attributes.update(action=links.to_file(SEARCH), method="get")
            return f'<input type="hidden" name="webkeep-field" value="{html.escape(field)}">'
        elif method == "post":
            self._is_in_posted_form = True
            self.disabled_forms += 1
            attributes.update(action="#", method="dialog")  # Outside a dialog, such a form sends nothing.
            return _NOTICE
        elif urls.host_of(action) in self._targets.plan.roots or self._targets.is_sealed:
            self._has_menu_form = True
            attributes.update({"data-webkeep-action": address, "action": links.to_file(MISSING)})
        return ""
