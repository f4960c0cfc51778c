"""webkeep, a web archiver. This module is the library's whole public interface."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from webkeep.api import Crawl
    from webkeep.archive.archive import Archive
    from webkeep.archive.captures import Capture, Selection
    from webkeep.extract.document import Document
    from webkeep.library import Library
    from webkeep.model.collection import Collection, SeedList
    from webkeep.model.errors import WebkeepError
    from webkeep.model.links import Findings, Kind
    from webkeep.model.settings import Settings
    from webkeep.restrictions.rules import AccessRule

__all__ = [
    "AccessRule",
    "Archive",
    "Capture",
    "Collection",
    "Crawl",
    "Document",
    "Findings",
    "Kind",
    "Library",
    "SeedList",
    "Selection",
    "Settings",
    "WebkeepError",
]

# Loaded on first use, so that `webkeep --help` and the parser processes start quickly.
_HOMES = {
    "AccessRule": "restrictions.rules",
    "Archive": "archive.archive",
    "Capture": "archive.captures",
    "Collection": "model.collection",
    "Crawl": "api",
    "Document": "extract.document",
    "Findings": "model.links",
    "Kind": "model.links",
    "Library": "library",
    "SeedList": "model.collection",
    "Selection": "archive.captures",
    "Settings": "model.settings",
    "WebkeepError": "model.errors",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'webkeep' has no attribute {name!r}")
    return getattr(import_module(f"webkeep.{_HOMES[name]}"), name)
