"""Sessions that the user has supplied. They are kept outside every archive."""

import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from webkeep import urls
from webkeep.model.cookies import Cookie
from webkeep.model.errors import UsageError, WebkeepError
from webkeep.model.settings import USER_AGENT, Settings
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
_SIGN_IN = r"(?:wp-)?(?:log[-_]?[io]n|sign[-_]?(?:in|on)|sso|anmeld(?:en|ung)|connexion)"
_IS_FOR_SIGNING_IN = re.compile(
    rf"://(?:{_SIGN_IN}|auth|idp)\.|/(?:{_SIGN_IN}|authorize|oauth2?/.*|sso/.*)(?:\.\w{{2,5}})?/?$",
    re.IGNORECASE,
).search
_SPEAKS_OF_SIGNING_IN = re.compile(
    r"(?<![a-z])(?:(?:user)?log[-_ ]?[io]n|sign[-_ ]?(?:in|on)|sso|o?auth(?:enticate|orize)?|idp"
    r"|sessions?/new|anmeld(?:en|ung)|einloggen|inloggen|connexion|se connecter|iniciar sesi[oó]n|accedi)"
    r"(?![a-z])|ログイン|登录",
    re.IGNORECASE,
).search

Storage = dict[str, dict[str, Any]]
"""By origin: its `local` and `session` items and its `databases`, as `browser/page/storage.js` reads them."""


@dataclass(repr=False)
class Login:
    cookies: list[Cookie] = field(default_factory=list)
    storage: Storage = field(default_factory=dict)
    user_agent: str = ""
    """That of the browser which signed in."""

    @property
    def is_given(self) -> bool:
        return bool(self.cookies or self.storage)

    def note_storage(self, said: str) -> None:
        """What a page has said of its origin's. It may say anything."""
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            stores = json.loads(said)
            origin = urls.origin_of(urls.normalize(stores["origin"]) or "")
            local, session = (
                {str(name): str(value) for name, value in stores[kind].items()}
                for kind in ("local", "session")
            )
            # Each tab has a sessionStorage of its own.
            session = self.storage.get(origin, {}).get("session", {}) | session
            if urls.is_http(origin) and (local or session or stores["databases"]):
                self.storage[origin] = {"local": local, "session": session, "databases": stores["databases"]}

    def items(self) -> Iterator[tuple[str, str]]:
        """Each named text in its storage, where a credential may be."""
        waiting: list[tuple[str, object]] = [("", list(self.storage.values()))]
        for name, value in waiting:
            match value:
                case str():
                    yield name, value
                case dict():
                    waiting += value.items()
                case [str(key), str(text)]:  # A record of a database.
                    yield key, text
                case list():
                    waiting += ((name, each) for each in value)

    def save(self, name: str) -> Path:
        path, cookies = path_of(name), [cookie._asdict() for cookie in self.cookies]
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            descriptor, draft = tempfile.mkstemp(dir=path.parent)  # Readable by its owner alone.
            with os.fdopen(descriptor, "w") as file:
                json.dump({"cookies": cookies, "origins": self.storage, "user_agent": self.user_agent}, file)
            Path(draft).replace(path)
        except OSError as error:
            raise WebkeepError(f"Cannot write {path}: {error.strerror}.") from None
        return path

    @classmethod
    def load(cls, name: str) -> "Login":
        path = path_of(name)
        try:
            stored = json.loads(path.read_bytes())
            local = {origin: {"local": items} for origin, items in stored.get("storage", {}).items()}
            cookies = [Cookie(**cookie) for cookie in stored["cookies"]]
            return cls(cookies, stored.get("origins", local), stored.get("user_agent", ""))
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            known = ", ".join(sorted(each.stem for each in path.parent.glob("*.json"))) or "none"
            raise UsageError(
                f"There is no usable login '{name}' (saved: {known}). Make it with 'webkeep login URL'."
            ) from None


def as_its_login(settings: Settings) -> Settings:
    """A site may end a session that turns up with another user agent, so a login's is kept, on phones too."""
    if not (
        settings.login
        and settings.user_agent == USER_AGENT
        and (agent := Login.load(settings.login).user_agent)
    ):
        return settings
    on_phones = settings.mobile_user_agent or (agent if settings.mobile == "auto" else None)
    return replace(settings, user_agent=agent, mobile_user_agent=on_phones)


def is_sent_to_sign_in(url: str, redirect_target: str) -> bool:
    return bool(_LOGIN_ADDRESS.search(redirect_target.partition("?")[0])) and not _LOGIN_ADDRESS.search(url)


def is_a_sign_in_address(url: str) -> bool:
    """Whether it can be nothing else, unlike `/blog/login-tips`."""
    return _IS_FOR_SIGNING_IN(re.split("[?;]", url)[0]) is not None


def speaks_of_signing_in(text: str) -> bool:
    """Of a title or an address. Only a reason to look more closely."""
    return _SPEAKS_OF_SIGNING_IN(text) is not None


def login_for(settings: Settings, seeds: Iterable[str], saved: Login | None = None) -> Login:
    """From `--login` and `--cookies`. `saved` stands for the first where it was read on another machine."""
    saved = saved or (Login.load(settings.login) if settings.login else Login())
    exported = _cookies_for(seeds, settings.cookies) if settings.cookies else []
    return Login(saved.cookies + exported, saved.storage)


def _cookies_for(seeds: Iterable[str], path: Path) -> list[Cookie]:
    """A browser's export holds the user's sessions everywhere. A page must not get to use the others."""
    sites = set(map(urls.domain_of, seeds))
    exported = read_cookie_file(path)
    cookies = [each for each in exported if _site_of(each) in sites]
    if not cookies:
        raise UsageError(f"{path} holds no cookie for {', '.join(sorted(sites)[:3])}. Export it again.")
    return cookies


def _site_of(cookie: Cookie) -> str:
    host = cookie.domain.lstrip(".")
    return host if urls.is_ip_address(host) else urls.domain_of(f"http://{host}/")


def path_of(name: str) -> Path:
    from platformdirs import user_config_path

    if not re.fullmatch(r"\w[\w.@-]{0,100}", name):
        raise UsageError(f"'{name}' is not a valid name for a login. Use letters, digits, dots and dashes.")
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
