"""A request's body as the query by which cdxj-indexer, pywb and ReplayWeb.page look it up."""

import base64
import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from email import message_from_bytes
from urllib.parse import unquote_plus, urlencode


def as_query(body: bytes, content_type: str) -> str:
    with suppress(ValueError, RecursionError):
        if content_type.startswith("application/x-www-form-urlencoded"):
            return unquote_plus(body.decode())
        if content_type.startswith("multipart/") and "boundary=" in content_type:
            parts = message_from_bytes(f"Content-Type: {content_type}\n\n".encode() + body).walk()
            named = (
                (part.get_param("name", header="content-disposition"), part.get_payload(decode=True))
                for part in parts
            )
            return urlencode(
                [(str(name), value) for name, value in named if name and isinstance(value, bytes)]
            )
        if content_type.startswith(("application/json", "text/plain")):
            return _flattened(body)
    if content_type.startswith("application/json"):
        return ""
    return "__wb_post_data=" + base64.b64encode(body).decode()


def _flattened(body: bytes) -> str:
    """Each leaf under its nearest key. A repeated key is numbered."""
    try:
        documents = [json.loads(body)]
    except ValueError:
        documents = [json.loads(line) for line in body.splitlines() or [b""]]
    seen: Counter[str] = Counter()

    def leaves(value: object, name: str) -> Iterator[tuple[str, str]]:
        if isinstance(value, dict | list):
            for key, member in value.items() if isinstance(value, dict) else ((name, each) for each in value):
                yield from leaves(member, key)
        elif name:
            seen[name] += 1
            yield name if seen[name] == 1 else f"{name}.{seen[name]}_", str(value)

    return urlencode(list(leaves(documents, "")))
