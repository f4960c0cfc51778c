"""References in web app manifests."""

import json
from typing import Any

from webkeep.extract.document import Document
from webkeep.model.links import Findings, Kind
from webkeep.urls import Resolver

KINDS = {"src": Kind.ASSET, "start_url": Kind.PAGE, "url": Kind.PAGE}


def extract_manifest(document: Document, found: Findings) -> None:
    resolver = Resolver(document.url)

    def read_object(members: dict[str, Any]) -> None:
        for name, kind in KINDS.items():
            if isinstance(members.get(name), str):
                found.add(kind, resolver.resolve(members[name]))

    json.loads(document.content, object_hook=read_object)
