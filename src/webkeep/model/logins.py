"""Sessions that the user has supplied. They are kept outside every archive."""

import json
import os
import re
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from webkeep import urls
from webkeep.model.cookies import Cookie
from webkeep.model.errors import UsageError, WebkeepError
from webkeep.model.settings import Settings
from webkeep.model.textfile import read_text

_COOKIE_LINE = re.compile(
    r"(?P<http_only>#HttpOnly_)?\.*(?P<host>[\w-][\w.-]*+|\[?[\da-f:]++\]?)(?::\d+)?"
    r"\t(?P<subdomains>TRUE|FALSE)\t(?P<path>/[^\t]*)\t(?P<secure>TRUE|FALSE)"
    r"\t(?P<expires>-?\d{1,19})?(?:\.\d*)?\t(?P<name>[^\t]+)(?:\t(?P<value>[^\t]*))?",
    re.IGNORECASE,
)
_LOGIN_ADDRESS = re.compile(
    r"log[-_]?[io]n|sign[-_]?in|\bsso\b|\bauth|session|anmeld|connexion", re.IGNORECASE
)


@dataclass(repr=False)
class Login:
    cookies: list[Cookie] = field(default_factory=list)
    storage: dict[str, dict[str, str]] = field(default_factory=dict)
    """Each origin's localStorage."""

    @property
    def is_given(self) -> bool:
        return bool(self.cookies or self.storage)

    def save(self, name: str) -> Path:
        path, cookies = path_of(name), [cookie._asdict() for cookie in self.cookies]
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            descriptor, draft = tempfile.mkstemp(dir=path.parent)  # Readable by its owner alone.
            with os.fdopen(descriptor, "w") as file:
                json.dump({"cookies": cookies, "storage": self.storage}, file)
            Path(draft).replace(path)
        except OSError as error:
            raise WebkeepError(f"Cannot write {path}: {error.strerror}.") from None
        return path

    @classmethod
    def load(cls, name: str) -> "Login":
        path = path_of(name)
        try:
            stored = json.loads(path.read_bytes())
            return cls([Cookie(**cookie) for cookie in stored["cookies"]], stored["storage"])
        except (OSError, ValueError, LookupError, TypeError):
            known = ", ".join(sorted(each.stem for each in path.parent.glob("*.json"))) or "none"
            raise UsageError(
                f"There is no usable login '{name}' (saved: {known}). Make it with 'webkeep login URL'."
            ) from None


def is_sent_to_sign_in(url: str, redirect_target: str) -> bool:
    return bool(_LOGIN_ADDRESS.search(redirect_target.partition("?")[0])) and not _LOGIN_ADDRESS.search(url)


def login_for(settings: Settings, seeds: Iterable[str], saved: Login | None = None) -> Login:
    """From `--login` and `--cookies`. `saved` stands for the first where it was read on another machine."""
    saved = saved or (Login.load(settings.login) if settings.login else Login())
    exported = _cookies_for(seeds, settings.cookies) if settings.cookies else []
    return Login(saved.cookies + exported, saved.storage)


def _cookies_for(seeds: Iterable[str], path: Path) -> list[Cookie]:
    """A browser's export holds the user's sessions everywhere. A page must not get to use the others."""
    sites = set(map(urls.domain_of, seeds))
    exported = read_cookie_file(path)
    cookies = [each for each in exported if urls.domain_of(f"http://{each.domain.lstrip('.')}/") in sites]
    if not cookies:
        raise UsageError(f"{path} holds no cookie for {', '.join(sorted(sites)[:3])}. Export it again.")
    return cookies


def path_of(name: str) -> Path:
    from platformdirs import user_config_path

    if not re.fullmatch(r"\w[\w.@-]{0,100}", name):
        raise UsageError(f"'{name}' cannot name a login. Use letters, digits, dots and dashes.")
    return user_config_path("webkeep") / "logins" / f"{name}.json"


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
