"""Turns an exchange into WARC records and a catalog entry. This runs in the parser processes."""

import json
import re
from typing import TYPE_CHECKING, NamedTuple

from webkeep import urls
from webkeep.archive.description import Asked, Description, key_of, stable_key_of
from webkeep.extract.headers import redirect_target
from webkeep.extract.response import HTML_TYPES, find_title, media_type_of
from webkeep.model import clock
from webkeep.model.exchange import Body, Exchange, PriorCapture, chunks_of, size_of
from webkeep.model.headers import SET_ASIDE, Headers, with_length_of
from webkeep.policy import secrets, variants
from webkeep.policy.masking import mask_fields
from webkeep.warc import records

if TYPE_CHECKING:  # The parser processes would be slow to start with the catalog.
    from webkeep.archive.captures import Capture

_FRAMING = re.compile(rb"\n(?=(?:transfer-encoding|content-length)[ \t]*:)", re.IGNORECASE)
_OF_THE_BLOCK = re.compile(
    r"content-length|warc-(block-digest|refers-to.*|profile|truncated|type|payload-digest)"
)


class Packed(NamedTuple):
    description: Description
    asked: Asked
    response: Body
    request: bytes
    fields: records.Fields
    head: bytes
    """With `fields`, all that is needed to write a revisit record in place of `response`."""
    is_confirmation: bool = False
    """Whether `response` is a revisit record already, as that of a 304 is."""

    @property
    def is_plain(self) -> bool:
        return not variants.set_by_script(self.asked.variant)

    @property
    def may_share(self) -> bool:
        """Whether its payload may be deduplicated, as an original or as a revisit."""
        about = self.description
        is_whole = about.size > 0 and not about.truncated
        return is_whole and not (self.is_confirmation or about.url.startswith("urn:"))


def pack(
    exchange: Exchange,
    headers: Headers,
    media_type: str,
    title: str | None,
    keep_secrets: bool,
    is_anonymous: bool = False,
) -> Packed:
    url, body = exchange.url, exchange.body
    if not urls.is_http(url):
        return pack_resource(
            url, exchange.time, media_type, body, title, exchange.address, exchange.truncated
        )
    sent_body = exchange.request_body if keep_secrets else mask_fields(exchange.request_body)
    sent, head = exchange.request_head, exchange.response_head
    if headers.get("transfer-encoding"):
        head = _FRAMING.sub(SET_ASIDE, head)
    masked_sent: list[str] = []
    masked_received: list[str] = []
    if not keep_secrets:
        sent, masked_sent = secrets.mask_request(sent)
        if exchange.request_body and secrets.MASK in sent_body:
            sent = with_length_of(sent_body, sent)
            masked_sent.append("body")
        head, masked_received = secrets.mask_response(head, is_anonymous)

    asked = Asked.of(sent, sent_body, exchange.time, ignoring=exchange.user_named)
    record_id, date = records.new_record_id(), clock.iso(exchange.time)
    digest = records.digest_of(chunks_of(body))
    request_id = records.new_record_id()
    response_fields = {
        "WARC-Type": "response",
        "WARC-Record-ID": record_id,
        # Indexers join a pair only if its second record names the first, and a POST's request comes first.
        "WARC-Concurrent-To": request_id if asked.method != "GET" else None,
        "WARC-Date": date,
        "WARC-Target-URI": url,
        "WARC-IP-Address": exchange.address,
        "WARC-Protocol": exchange.protocol,
        "WARC-Truncated": exchange.truncated,
        "WARC-Payload-Digest": digest,
        "Webkeep-Received-Digest": exchange.received_digest,
        "Webkeep-Masked": ", ".join(masked_received),
        "Webkeep-Device": exchange.device,
        # A crash may lose its request record, and it must not then be taken for the page.
        "Webkeep-Variant": asked.variant
        if exchange.user_named or variants.set_by_script(asked.variant)
        else None,
        "Webkeep-Title": title if "html" not in media_type else None,
        "Content-Type": "application/http;msgtype=response",
    }
    request_fields = {
        "WARC-Type": "request",
        "WARC-Record-ID": request_id,
        "WARC-Date": date,
        "WARC-Target-URI": url,
        "WARC-Concurrent-To": record_id,
        "WARC-Protocol": exchange.protocol,
        "Webkeep-Masked": ", ".join(masked_sent),
        "Content-Type": "application/http;msgtype=request",
    }
    description = Description(
        url=url,
        key=key_of(url),
        stable_key=stable_key_of(url, exchange.time),
        time=exchange.time,
        status=exchange.status,
        media_type=media_type,
        title=title,
        location=redirect_target(url, exchange.status, headers),
        digest=digest,
        size=size_of(body),
        truncated=exchange.truncated or None,
        record_id=record_id,
        device=exchange.device,
    )
    response = records.record_with_body(response_fields, head, body)
    request = records.record(request_fields, sent, sent_body)
    return Packed(description, asked, response, request, response_fields, head)


def pack_unsearched(exchange: Exchange, keep_secrets: bool) -> Packed:
    """For a response whose links are not wanted, so that its type and title are not known yet."""
    headers = Headers(exchange.response_head)
    media_type = media_type_of(headers, chunks_of(exchange.body))
    title = find_title(headers, exchange.body) if media_type in HTML_TYPES else None
    return pack(exchange, headers, media_type, title, keep_secrets)


def pack_resource(
    url: str,
    time: int,
    content_type: str,
    body: Body,
    title: str | None = None,
    address: str = "",
    truncated: str = "",
    device: str | None = None,
) -> Packed:
    """For what has no HTTP head: a file by FTP, or what webkeep made itself, such as a screenshot."""
    record_id, digest = records.new_record_id(), records.digest_of(chunks_of(body))
    fields = {
        "WARC-Type": "resource",
        "WARC-Record-ID": record_id,
        "WARC-Date": clock.iso(time),
        "WARC-Target-URI": url,
        "WARC-IP-Address": address,
        "WARC-Truncated": truncated,
        "WARC-Payload-Digest": digest,
        "Webkeep-Title": title,
        "Webkeep-Device": device,
        "Content-Type": content_type,
    }
    response = (200, content_type.partition(";")[0], title, None)
    payload = (digest, size_of(body), truncated or None)
    description = Description(url, key_of(url), None, time, *response, *payload, record_id, device)
    return Packed(description, Asked(), records.record_with_body(fields, b"", body), b"", fields, b"")


def pack_json(urn: str, time: int, value: object, title: str | None = None) -> Packed:
    return pack_resource(urn, time, "application/json", json.dumps(value).encode(), title)


def pointer_to(url: str, time: int, digest: str, is_a_304: bool = False) -> dict[str, str]:
    """The fields that make a record a revisit of the one with that URL and time."""
    return {
        "WARC-Type": "revisit",
        "WARC-Profile": records.NOT_MODIFIED if is_a_304 else records.IDENTICAL_PAYLOAD,
        "WARC-Payload-Digest": digest,
        "WARC-Refers-To-Target-URI": url,
        "WARC-Refers-To-Date": clock.iso(time),
    }


def revisit_fields(capture: "Capture", original: "Capture", record_id: str) -> records.Fields:
    return {
        **pointer_to(original.url, original.time, capture.digest),
        "WARC-Record-ID": record_id,
        "WARC-Date": clock.iso(capture.time),
        "WARC-Target-URI": capture.url,
        "Webkeep-Device": capture.device,
        "Webkeep-Variant": capture.variant,
        "Content-Type": "application/http;msgtype=response",
    }


def revisit(packed: Packed, record_id: str, url: str, time: int) -> bytes:
    """The response's headers, and a pointer to the record that holds the same payload."""
    fields = {
        **packed.fields,
        **pointer_to(url, time, packed.description.digest),
        "WARC-Refers-To": record_id,
        "WARC-Truncated": "length",
    }
    return records.record(fields, packed.head)


def seen_again(capture: "Capture", head: bytes, original: "Capture", time: int) -> Packed:
    """A revisit record for a part that a page used again, from the server or from the browser's cache."""
    record_id = records.new_record_id()
    fields = revisit_fields(capture._replace(time=time, device=None), original, record_id)
    key, stable_key = key_of(capture.url), stable_key_of(capture.url, capture.time)
    same = (capture.status, capture.media_type, capture.title, capture.location, capture.digest, capture.size)
    description = Description(capture.url, key, stable_key, time, *same, capture.truncated, record_id)
    return Packed(
        description,
        Asked(variant=capture.variant),
        records.record(fields, head),
        b"",
        fields,
        head,
        is_confirmation=True,
    )


def confirmation(packed: Packed, prior: PriorCapture, confirmed_head: bytes) -> Packed:
    """A packed 304 as a revisit record with the headers that it confirms, since tools would replay its own.

    Its request is left out: it would be as large again, and says only what the confirmed headers do.
    """
    fields = {
        **packed.fields,
        **pointer_to(prior.original_url, prior.original_time, prior.digest, is_a_304=True),
        "Webkeep-Variant": packed.asked.variant,
        **not_modified(packed.head),
    }
    description = packed.description._replace(status=200, digest=prior.digest, size=prior.size)
    response = records.record(fields, confirmed_head)
    return Packed(description, packed.asked, response, b"", fields, confirmed_head, is_confirmation=True)


def not_modified(head: bytes) -> dict[str, str]:
    """The field that keeps what a 304 said."""
    return {"Webkeep-Not-Modified": json.dumps(head.decode("latin-1").strip().splitlines())}


def without_chunking(head: bytes) -> bytes:
    """For a body that is written without the framing that its headers describe."""
    return _FRAMING.sub(SET_ASIDE, head) if Headers(head).get("transfer-encoding") else head


def lasting_fields(fields: Headers) -> dict[str, str]:
    """The fields of a record that stay true when its block changes."""
    return {name: value for name, value in fields if not _OF_THE_BLOCK.fullmatch(name.lower())}
