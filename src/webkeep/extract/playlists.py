"""Keeps a player to the renditions of a video that the archive has, or will have."""

from collections.abc import Callable
from contextlib import suppress

from webkeep.extract.dash import extract_dash, narrow_dash
from webkeep.extract.document import Document, Extractor
from webkeep.extract.hls import extract_hls, narrow_hls
from webkeep.extract.registry import extractor_for
from webkeep.model.links import Kind

_NARROWERS: dict[Extractor, Callable[[Document, Callable[[str], bool] | None], bytes | None]] = {
    extract_hls: narrow_hls,
    extract_dash: narrow_dash,
}


def is_playlist(url: str, media_type: str) -> bool:
    return extractor_for(url, media_type, Kind.ASSET) in _NARROWERS


def narrowed(
    document: Document, media_type: str, is_archived: Callable[[str], bool] | None = None
) -> bytes | None:
    """With the renditions that are archived, or else with the best. None if it is to stay as it is."""
    extractor = extractor_for(document.url, media_type, Kind.ASSET)
    with suppress(Exception):  # Parsers fail in many ways, and the player may still make sense of it.
        return extractor and _NARROWERS[extractor](document, is_archived)
    return None
