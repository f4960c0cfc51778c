"""The one place where an exchange loses its secrets. It comes before anything is derived from it."""

import base64
import re
from contextlib import suppress
from dataclasses import replace

from webkeep.extract import coding
from webkeep.model.conversations import Conversation, Message
from webkeep.model.exchange import Exchange, chunks_of
from webkeep.model.headers import SET_ASIDE, Headers, with_length_of
from webkeep.policy import credentials
from webkeep.policy.fields import compiled, fields_in
from webkeep.policy.masking import SecretKind, Secrets
from webkeep.policy.secrets import MASK

MOST_READ = 32 << 20
_IS_TEXT = re.compile(r"^$|text/|json|xml|script|urlencoded|graphql|yaml").search
_DESCRIBES_BODY = re.compile(rb"\n(?=content-(?:encoding|length)[ \t]*:)", re.IGNORECASE)
_SCRIPTS_AND_FIELDS = r"(?s)<script\b.*?(?:</script|$)|<(?:meta|input)\s[^<>]*>|\sdata-[\w-]+=\"[{\[][^\"]*"
_BEARER = re.compile(rb"\bBearer ([\w.~+/=-]{12,})")
_STOMP_PASSWORD = re.compile(rb"(?<=\npasscode:)[^\r\n]+|(?<=\\npasscode:)[^\\]+")
_OF_A_SESSION = re.compile(
    r"auth(?!or\b|enticate)|(?:access|refresh|session|id|user)-?token|jwt|session|api-?key"
).search


def text_of(exchange: Exchange) -> bytes:
    """Empty unless the response is text, and all of it can be read."""
    headers = Headers(exchange.response_head)
    if not _IS_TEXT(headers.get("content-type").lower()):
        return b""
    content, problem = coding.read_up_to(coding.decode(chunks_of(exchange.body), headers), MOST_READ)
    return b"" if problem or len(content) > MOST_READ else content


def learn_from_request(secrets: Secrets, url: str, headers: Headers, body: bytes) -> bool:
    """Says whether it is part of signing in."""
    secrets.add_address(url, is_navigation=headers.get("upgrade-insecure-requests") == "1")
    secrets.add_cookie_header("; ".join(headers.all("cookie")))
    _learn_from_headers(secrets, headers)
    is_signing_in = credentials.is_for_signing_in(url) or any(map(credentials.is_password, fields_in(body)))
    is_signing_in |= bool(body) and secrets.out_of_request(body) != secrets.out_of_text(body)
    secrets.add_fields(body, is_signing_in)
    return is_signing_in


def learn_cookies(secrets: Secrets, exchange: Exchange) -> None:
    for cookie in Headers(exchange.response_head).all("set-cookie"):
        name, _, value = cookie.partition(";")[0].partition("=")
        secrets.add_cookie(name, value, is_http_only="httponly" in cookie.lower())
    secrets.note_public(exchange.url, b"")


def learn_from(secrets: Secrets, exchange: Exchange) -> None:
    url, headers, text = exchange.url, Headers(exchange.response_head), text_of(exchange)
    is_signing_in = learn_from_request(secrets, url, Headers(exchange.request_head), exchange.request_body)
    _learn_from_headers(secrets, headers)
    learn_cookies(secrets, exchange)
    secrets.add_address(headers.get("location"), is_navigation=is_signing_in)
    secrets.note_public(url, text)
    media_type = headers.get("content-type").lower()
    if "script" in media_type or "css" in media_type:  # They are the same for everyone.
        return
    secrets.add_addresses_in(text)
    if "html" in media_type:
        text = b"\n".join(compiled(_SCRIPTS_AND_FIELDS).findall(text)).replace(b"&quot;", b'"')
    secrets.add_fields(text, is_signing_in and "html" not in media_type, is_a_page=True)


def scrubbed(exchange: Exchange, secrets: Secrets) -> Exchange:
    """Masks every secret that is known. A body that holds none is left exactly as it came."""
    content = text_of(exchange)
    masked = secrets.out_of_answer(content, exchange.request_body)
    body = exchange.request_body
    sent = body and secrets.out_of_request(body, credentials.is_for_signing_in(exchange.url))
    head = secrets.out_of_head(exchange.request_head)
    exchange = exchange._replace(
        url=secrets.out_of_url(exchange.url),
        request_head=with_length_of(sent, head) if sent != body else head,
        request_body=sent,
        response_head=secrets.out_of_head(exchange.response_head),
    )
    if masked == content:
        return exchange
    return exchange._replace(body=masked, response_head=for_a_plain_body(exchange.response_head))


def scrubbed_conversation(conversation: Conversation, secrets: Secrets) -> Conversation:
    """It first learns the secrets that its own messages give away."""
    secrets.add_address(conversation.url, is_navigation=False)
    is_signing_in = False
    for is_sent, _, data, *_ in conversation.messages:
        fields = data.lstrip(b"0123456789")
        if is_sent:  # Any may be the one that signs in.
            is_signing_in = learn_from_request(secrets, conversation.url, Headers(b""), fields)
            for token in _BEARER.findall(data):
                secrets.add(SecretKind.TOKEN, token.decode())
        secrets.add_fields(fields, is_sent or is_signing_in, is_a_page=not is_sent)

    def masked(message: Message) -> bytes:
        if not message.is_sent:
            return secrets.out_of_text(message.data)
        return secrets.out_of_request(_STOMP_PASSWORD.sub(MASK, message.data))

    messages = [each._replace(data=masked(each)) for each in conversation.messages]
    protocol = secrets.out_of_text(conversation.protocol.encode(errors="replace")).decode()
    return replace(
        conversation, url=secrets.out_of_url(conversation.url), protocol=protocol, messages=messages
    )


def for_a_plain_body(head: bytes) -> bytes:
    """A masked payload is stored without its coding, and has another length."""
    return _DESCRIBES_BODY.sub(SET_ASIDE, head)


def _learn_from_headers(secrets: Secrets, headers: Headers) -> None:
    for name, value in headers:
        scheme, _, token = value.strip().rpartition(" ")
        if not _OF_A_SESSION(name.lower()):
            continue
        if credentials.looks_random(token) or (scheme and credentials.could_be_a_token(token, 12)):
            secrets.add(SecretKind.TOKEN, token)
        if scheme.lower() == "basic":
            with suppress(ValueError):
                secrets.add(SecretKind.PASSWORD, base64.b64decode(token).decode().partition(":")[2])
