"""Exports as downloads."""

import logging
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, cast

from starlette.responses import Response, StreamingResponse

from webkeep.archive.captures import Selection
from webkeep.model.errors import ArchiveError, UsageError, WebkeepError
from webkeep.web.context import Call, route

_FORMATS = {"wacz": ("wacz", "application/wacz"), "warc": ("warc.gz", "application/warc")}
_CHUNK = 1 << 20
_log = logging.getLogger(__name__)


def export(call: Call) -> Response:
    """It is written whole before it is sent, so that an error is never taken for the end of the file."""
    from webkeep.curation import deposits
    from webkeep.export.choice import OnlyPrivateError
    from webkeep.export.signatures import signing_key

    kind, query = call.query.get("format", "wacz"), call.query
    if kind not in _FORMATS:
        raise UsageError("The format must be wacz or warc.")
    is_signed, with_private = (_is_set(call, name) for name in ("sign", "private"))
    selection = Selection(
        crawl=query.get("crawl"), collection=query.get("collection"), host=query.get("site")
    )
    stem = re.sub(
        r"[^\w.-]+",
        "-",
        selection.collection or selection.crawl or selection.host or "archive",
        flags=re.ASCII,
    )
    extension, media_type = _FORMATS[kind]
    with ExitStack() as stack:
        file = stack.enter_context(cast(BinaryIO, tempfile.TemporaryFile()))  # noqa: SIM115 (The stack closes it.)
        try:
            key = signing_key() if is_signed else None
            settings = deposits.ExportSettings(kind, key, with_private=with_private)
            path = Path(tempfile.gettempdir(), f"{stem}.{extension}")
            report = deposits.export(call.services.curation, selection, file, path, settings, _log.warning)
        except OSError as error:
            raise ArchiveError(f"Cannot write to {tempfile.gettempdir()}: {error.strerror}.") from None
        except ArchiveError:
            raise
        except OnlyPrivateError as error:
            raise UsageError(f"{error} To export it, add private=yes to the address.") from None
        except WebkeepError as error:
            raise UsageError(str(error)) from None
        closing = stack.pop_all()

    def chunks() -> Iterator[bytes]:
        with closing:
            file.seek(0)
            yield from iter(lambda: file.read(_CHUNK), b"")

    headers = {
        "Content-Disposition": f'attachment; filename="{stem}.{extension}"',
        "Content-Length": str(file.tell()),
        "Webkeep-Withheld": str(report.withheld),
        "Webkeep-Private": str(report.private),
        "Webkeep-Held-Back": str(len(report.held_back)),
    }
    return StreamingResponse(chunks(), headers=headers, media_type=media_type)


def _is_set(call: Call, name: str) -> bool:
    if (value := call.query.get(name, "no")) not in ("yes", "no"):
        raise UsageError(f"'{name}' must be yes or no.")
    return value == "yes"


ROUTES = [route("/export", export)]
