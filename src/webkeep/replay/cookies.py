"""The cookies of a response that a page's scripts could read."""

import re

from webkeep.model.headers import Headers
from webkeep.policy.secrets import mask_response

_MOST_COOKIE_BYTES = 500


def cookies_for_scripts(headers: Headers) -> list[str]:
    """As many as a header has room for. Their dates are left out, since the page's clock is in the past."""
    lines, room = [], _MOST_COOKIE_BYTES
    for line in headers.all("set-cookie"):
        pair, *attributes = map(str.strip, line.split(";"))
        kept = "; ".join(
            [pair, *(each for each in attributes if re.match(r"(?i)path|domain|max-age=[0-]", each))]
        )
        is_removed = any(re.match(r"(?i)expires=.*\b19\d\d\b", each) for each in attributes)
        if "httponly" not in map(str.lower, attributes) and not is_removed and (room := room - len(kept)) > 0:
            lines.append(kept)
    return lines


def public_cookies(headers: Headers) -> list[str]:
    """For a copy that anyone may read. An import, or a crawl that keeps secrets, has them unmasked."""
    head = "".join(f"\nSet-Cookie: {line}" for line in headers.all("set-cookie")).encode(errors="replace")
    return cookies_for_scripts(Headers(mask_response(head, is_anonymous=True)[0]))
