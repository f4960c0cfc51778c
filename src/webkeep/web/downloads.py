"""Exports as downloads."""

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


def export(call: Call) -> Response:
    """It is written whole before it is sent, so that an error is never taken for the end of the file."""
    from webkeep.curation import deposits
    from webkeep.export.signatures import signing_key

    kind, query = call.query.get("format", "wacz"), call.query
    if kind not in _FORMATS:
        raise UsageError("The format must be wacz or warc.")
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
            settings = deposits.ExportSettings(kind, signing_key() if "sign" in query else None)
            path = Path(tempfile.gettempdir(), f"{stem}.{extension}")
            report = deposits.export(call.services.curation, selection, file, path, settings)
        except OSError as error:
            raise ArchiveError(f"Cannot write to {tempfile.gettempdir()}: {error.strerror}.") from None
        except ArchiveError:
            raise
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
    }
    return StreamingResponse(chunks(), headers=headers, media_type=media_type)


ROUTES = [route("/export", export)]
