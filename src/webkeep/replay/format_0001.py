"""How archives of format 0001 masked a request's body. Their POSTs are found by what that left."""

import re
from collections.abc import Sequence

from webkeep.archive.description import Asked
from webkeep.policy.secrets import MASK

_PASSWORD = (
    r"[\w.%\[\]$:-]{0,40}?(?:pass(?:w(?:or)?[dt]|phrase|code)|pwd|kennwort)[\w%\[\]-]{0,20}|pass|pw|t?otp"
)
_SESSION = r"(?:access|refresh|auth|id|session|api)[_-]?(?:token|key)|(?:client_?)?secret|session_?id|jwt"
_CARD = r"[\w.%\[\]-]{0,40}?(?:(?:card|cc)(?:_|-|\[|%5B)?(?:number|num|no)|cv[cv]2?|csc)(?:\]|%5D)?"
_NAME = f"(?:{_PASSWORD}|{_SESSION}|{_CARD})".encode()
_FIELDS = [
    re.compile(pattern % _NAME, re.IGNORECASE)
    for pattern in (
        rb"((?:^|&)%s=)([^&]+)",
        rb'("%s"\s*:\s*")((?:[^"\\]|\\.)++)',
        rb'(; name="%s"\r?\n\r?\n)([^\r\n]+)',
    )
]


def forms_of(method: str, body: bytes, content_type: str, moments: Sequence[int]) -> list[Asked]:
    """The request as such a catalog stores it, before and after `reindex`."""
    if method == "GET":
        return []
    for pattern in _FIELDS:
        body = pattern.sub(rb"\1" + MASK, body)
    return [each(method, body, content_type, *moments) for each in (Asked.as_it_is, Asked.sending)]
