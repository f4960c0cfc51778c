"""A rendering as resource records, under the `urn:` names that Browsertrix uses."""

import io
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from PIL import Image

from webkeep.archive.packing import Packed, pack_resource
from webkeep.browser.rendering import Rendering
from webkeep.extract.document import clean_title
from webkeep.model import clock
from webkeep.model.controls import Graph
from webkeep.model.conversations import as_json
from webkeep.model.json_input import parse_json
from webkeep.model.links import Kind
from webkeep.warc.records import new_record_id

if TYPE_CHECKING:  # The parser processes would be slow to start with the catalog.
    from webkeep.archive.archive import Archive

_THUMBNAIL, _UPRIGHT_THUMBNAIL = (640, 360), (260, 563)


def records_of(
    rendering: Rendering, links: dict[Kind, list[str]], more_info: Mapping[str, object] | None = None
) -> list[Packed]:
    url, time = rendering.url, rendering.time
    resources = {
        each: {"status": status, "mime": media_type, "type": kind}
        for each, (kind, status, media_type) in rendering.resources.items()
    }
    info = {
        "pageid": new_record_id()[10:-1],
        "url": url,
        "ts": clock.iso(time),
        "tsStatus": resources.get(url.partition("#")[0], {}).get("status", 0),
        "urls": resources,
        "counts": {"jsErrors": len(rendering.errors)},
        "errors": rendering.errors,
        "links": links,
        "routes": sorted(rendering.routes),
        "history": sorted(rendering.history),
        "websockets": len(rendering.conversations),
        **(more_info or {}),
    }
    made = {"pageinfo": ("application/json", json.dumps(info).encode())}
    if (graph := rendering.graph) and (graph.steps or graph.left_alone):
        made["graph"] = ("application/json", json.dumps(graph.as_json()).encode())
    if rendering.dom:
        made["dom"] = ("text/html; charset=utf-8", rendering.dom.encode())
    if rendering.conversations:
        made["websockets"] = ("application/json", as_json(rendering.conversations))
    if rendering.failure_picture:
        made["flow-failure"] = ("image/png", rendering.failure_picture)
    packed = [_record(rendering, kind, *content) for kind, content in made.items()]
    if text := rendering.text.strip().encode():
        packed.append(
            _record(rendering, "text", "text/plain; charset=utf-8", text, clean_title(rendering.title))
        )
    return packed + pictures_of(rendering)


def pictures_of(rendering: Rendering) -> list[Packed]:
    if not rendering.screenshot:
        return []
    view = _decoded(rendering.screenshot)
    # A palette makes it a third of the size, and text stays sharp.
    small_view = _encoded(view.quantize(method=Image.Quantize.FASTOCTREE), "PNG", compress_level=3)
    return [
        _record(rendering, "view", "image/png", small_view),
        _record(rendering, "thumbnail", "image/jpeg", _thumbnail(view)),
    ]


def _record(
    rendering: Rendering, kind: str, media_type: str, content: bytes, title: str | None = None
) -> Packed:
    return pack_resource(
        f"urn:{kind}:{rendering.url}", rendering.time, media_type, content, title, device=rendering.device
    )


def stored_graph(archive: "Archive", url: str, since: int = 0, device: str | None = None) -> Graph | None:
    with suppress(ValueError, LookupError, TypeError):
        return Graph.from_json(parse_json(archive.made_of("graph", url, since, device)))
    return None


def thumbnail_of(screenshot: bytes) -> bytes:
    return _thumbnail(_decoded(screenshot))


def _thumbnail(view: Image.Image) -> bytes:
    size = _THUMBNAIL if view.width > view.height else _UPRIGHT_THUMBNAIL
    return _encoded(view.resize(size, Image.Resampling.BOX), "JPEG", quality=60)


def _decoded(picture: bytes) -> Image.Image:
    return Image.open(io.BytesIO(picture)).convert("RGB")


def _encoded(image: Image.Image, file_format: str, **options: int) -> bytes:
    file = io.BytesIO()
    image.save(file, file_format, **options)
    return file.getvalue()
