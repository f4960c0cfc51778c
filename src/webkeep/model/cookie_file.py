"""Reads the cookies.txt files that users export from their browsers."""

import re
from pathlib import Path

from webkeep.model.cookies import Cookie
from webkeep.model.errors import UsageError
from webkeep.model.textfile import read_text

_COOKIE_LINE = re.compile(
    r"(?P<http_only>#HttpOnly_)?\.*(?P<host>[\w-][\w.-]*+|\[?[\da-f:]++\]?)(?::\d+)?"
    r"\t(?P<subdomains>TRUE|FALSE)\t(?P<path>/[^\t]*)\t(?P<secure>TRUE|FALSE)"
    r"\t(?P<expires>-?\d{1,19})?(?:\.\d*)?\t(?P<name>[^\t]+)(?:\t(?P<value>[^\t]*))?",
    re.IGNORECASE,
)


def read_cookie_file(path: Path) -> list[Cookie]:
    """In the Netscape format, which curl, wget and browser extensions write."""
    cookies: list[Cookie] = []
    for number, line in enumerate(map(str.strip, read_text(path).split("\n")), 1):
        if not line or (line.startswith("#") and not line.startswith("#HttpOnly_")):
            continue
        # Pasting turns tabs into spaces.
        fields = line.split("\t") if line.count("\t") >= 5 else line.split(maxsplit=6)
        match = _COOKIE_LINE.fullmatch("\t".join(map(str.strip, fields)))
        if match is None and not cookies and "\t" not in line and line[0] not in "[{":
            continue  # A title.
        if match is None:
            raise UsageError(
                f"{path}, line {number} is not a cookie in the Netscape format. Export it as cookies.txt."
            )
        cookies.append(
            Cookie(
                domain="." * (match["subdomains"].upper() == "TRUE") + match["host"].strip("[]").lower(),
                path=match["path"],
                name=match["name"],
                value=match["value"] or "",
                is_secure=match["secure"].upper() == "TRUE",
                is_http_only=bool(match["http_only"]),
                expires=max(int(match["expires"] or 0), 0),
            )
        )
    if not cookies:
        raise UsageError(f"{path} holds no cookie. Export it as cookies.txt, in the Netscape format.")
    return cookies
