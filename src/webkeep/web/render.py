"""Fills templates. Every value is escaped."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.responses import HTMLResponse

from webkeep.archive.storage.preferences import Preferences
from webkeep.model import clock
from webkeep.model.errors import ArchiveError
from webkeep.model.units import count_of, format_size
from webkeep.web import forms
from webkeep.web.access import BY_PASSWORD
from webkeep.web.context import Call
from webkeep.web.wording import in_library_words

STATIC = Path(__file__).with_name("static")


def _readable_url(url: str) -> str:
    """With its letters unescaped, unless that would show characters that can disguise it."""
    text = unquote(url)
    return text if text.isprintable() and not text.isascii() and "\ufffd" not in text else url


_TEMPLATES = Environment(
    loader=PackageLoader("webkeep.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(
    day=lambda moment: f"{clock.to_datetime(moment):%Y-%m-%d}",
    when=lambda moment: f"{clock.to_datetime(moment):%Y-%m-%d %H:%M:%S}",
    stamp=clock.exact_stamp,
    size=format_size,
    count_of=count_of,
    thousands="{:,}".format,
    readable=_readable_url,
    bare=lambda url: _readable_url(url).partition("://")[2] or url,
    plainly=in_library_words,
    described=forms.described,
)
_TEMPLATES.globals["FIELDS"] = forms.FIELDS
# For pages that must need no other file.
_TEMPLATES.globals["style"] = (STATIC / "library.css").read_text("utf-8")


def fill(template: str, /, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)


def page(
    call: Call,
    template: str,
    status: int = 200,
    headers: Mapping[str, str] | None = None,
    /,
    **values: object,
) -> HTMLResponse:
    def with_query(**changes: object) -> str:
        """This page's address with some of its arguments changed."""
        return "?" + urlencode({name: value for name, value in {**call.query, **changes}.items() if value})

    def is_paused() -> bool:
        with suppress(ArchiveError):  # The page that reports the damage is made here too.
            folder = call.services.archive.folder
            return not call.is_public and folder.can_append and Preferences.of(folder).is_paused
        return False

    values.update(root=call.place.prefix, query=call.query, with_query=with_query, is_paused=is_paused)
    values.update(is_public=call.is_public, is_signed_in=call.session not in (None, BY_PASSWORD))
    return HTMLResponse(fill(template, **values), status, headers)
