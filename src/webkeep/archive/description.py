"""What the catalog says of a capture, whether it is fresh from the network or read from a file."""

import hashlib
from collections.abc import Container
from typing import NamedTuple

from webkeep import urls
from webkeep.model.headers import Headers
from webkeep.policy import variants, volatile
from webkeep.policy.masking import mask_fields

MAX_KEY = 1000
"""Characters of a SURT key that are indexed. PostgreSQL cannot index much longer text."""


class Asked(NamedTuple):
    """What sets a request apart, beyond its URL."""

    method: str = "GET"
    request_digest: str | None = None
    request_key: str | None = None
    """As the digest, but blind to the body's volatile parts."""
    variant: str | None = None

    @classmethod
    def of(cls, head: bytes, body: bytes, *moments: int, ignoring: Container[str] = ()) -> "Asked":
        if not head:
            return _GET
        if head.startswith(b"GET ") and _AS_FOR_A_PAGE in head:  # Most are, and are spared the parsing.
            return _NAVIGATION
        method, headers = head.partition(b" ")[0][:20].decode("latin-1").upper(), Headers(head)
        asked = cls.sending(method, body, headers.get("content-type"), *moments)
        return asked._replace(
            variant=variants.variant_of(each for each in headers if each[0].lower() not in ignoring)
        )

    @classmethod
    def sending(cls, method: str, body: bytes, content_type: str, *moments: int) -> "Asked":
        if method == "GET":
            return _GET
        return cls.as_it_is(method, mask_fields(body), content_type, *moments)

    @classmethod
    def as_it_is(cls, method: str, body: bytes, content_type: str, *moments: int) -> "Asked":
        digest = hashlib.sha256(body).hexdigest()[:32]
        return cls(method, digest, volatile.stable_body(body, content_type, moments))


_GET, _NAVIGATION = Asked(), Asked(variant=variants.NAVIGATION)
_AS_FOR_A_PAGE = b"\nAccept: text/html,application/xhtml+xml,application/xml;q=0.9"


class Description(NamedTuple):
    """The columns of a capture that do not depend on its request or on where it is stored."""

    url: str
    key: str
    stable_key: str | None
    time: int
    status: int
    media_type: str
    title: str | None
    location: str | None
    digest: str
    size: int
    truncated: str | None
    record_id: str
    device: str | None = None


def key_of(url: str) -> str:
    return (urls.surt(url) if urls.is_web(url) else url)[:MAX_KEY]


def stable_key_of(url: str, time: int) -> str | None:
    """The key of the URL without its volatile arguments, if it has any."""
    stable = volatile.stable_url(url, [time]) if urls.is_web(url) else url
    return None if stable == url else key_of(stable)
