"""Takes known secrets out of an exchange before it is stored."""

import re

from webkeep.extract import coding
from webkeep.model.exchange import Exchange, chunks_of
from webkeep.model.headers import Headers
from webkeep.policy.masking import Secrets

_MOST_READ = 32 << 20
_IS_TEXT = re.compile(r"text/|json|xml|script").search
_DESCRIBES_BODY = re.compile(rb"\n(?=content-(?:encoding|length)[ \t]*:)", re.IGNORECASE)


def text_of(exchange: Exchange) -> bytes:
    """Empty unless the response is text, and all of it can be read."""
    headers = Headers(exchange.response_head)
    if not _IS_TEXT(headers.get("content-type").lower()):
        return b""
    content, problem = coding.read_up_to(coding.decode(chunks_of(exchange.body), headers), _MOST_READ)
    return b"" if problem else content


def scrubbed(exchange: Exchange, secrets: Secrets) -> Exchange:
    """A body that holds no secret is left exactly as it came."""
    exchange = exchange._replace(
        url=secrets.out_of_url(exchange.url),
        request_head=secrets.out_of_request(exchange.request_head),
        request_body=secrets.out_of_request(exchange.request_body),
        response_head=secrets.out_of_page(exchange.response_head),
    )
    content = text_of(exchange) if secrets.unguessable else b""
    if (masked := secrets.out_of_page(content)) == content:
        return exchange
    return exchange._replace(
        body=masked, response_head=_DESCRIBES_BODY.sub(b"\nX-Archive-Orig-", exchange.response_head)
    )
