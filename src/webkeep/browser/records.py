"""A rendering as resource records, under the `urn:` names that Browsertrix uses."""

import io
import json
from contextlib import suppress

from PIL import Image

from webkeep.archive.archive import Archive
from webkeep.archive.packing import Packed, pack_resource
from webkeep.browser.rendering import Rendering
from webkeep.extract.document import clean_title
from webkeep.model import clock
from webkeep.model.controls import Graph
from webkeep.model.links import Kind
from webkeep.policy.masking import Secrets
from webkeep.warc.records import new_record_id

_THUMBNAIL = (640, 360)


def records_of(rendering: Rendering, links: dict[Kind, list[str]], secrets: Secrets) -> list[Packed]:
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
    }
    packed = [
        pack_resource(
            f"urn:pageinfo:{url}", time, "application/json", secrets.out_of_request(json.dumps(info).encode())
        )
    ]
    if (graph := rendering.graph) and (graph.steps or graph.left_alone):
        drawn = secrets.out_of_request(json.dumps(graph.as_json()).encode())
        packed.append(pack_resource(f"urn:graph:{url}", time, "application/json", drawn))
    if rendering.failure_picture:
        packed.append(pack_resource(f"urn:flow-failure:{url}", time, "image/png", rendering.failure_picture))
    if text := rendering.text.strip():
        title = clean_title(rendering.title)
        packed.append(
            pack_resource(
                f"urn:text:{url}",
                time,
                "text/plain; charset=utf-8",
                secrets.out_of_page(text.encode()),
                title,
            )
        )
    if rendering.screenshot:
        view = Image.open(io.BytesIO(rendering.screenshot)).convert("RGB")
        # A palette makes it a third of the size, and text stays sharp.
        small_view = _encoded(view.quantize(method=Image.Quantize.FASTOCTREE), "PNG", compress_level=3)
        packed.append(pack_resource(f"urn:view:{url}", time, "image/png", small_view))
        packed.append(pack_resource(f"urn:thumbnail:{url}", time, "image/jpeg", thumbnail_of(view)))
    return packed


def stored_graph(archive: Archive, url: str, since: int = 0) -> Graph | None:
    with suppress(ValueError, LookupError, TypeError):
        return Graph.from_json(json.loads(archive.made_of("graph", url, since)))
    return None


def thumbnail_of(view: Image.Image) -> bytes:
    return _encoded(view.resize(_THUMBNAIL, Image.Resampling.BOX), "JPEG", quality=60)


def _encoded(image: Image.Image, file_format: str, **options: int) -> bytes:
    file = io.BytesIO()
    image.save(file, file_format, **options)
    return file.getvalue()
