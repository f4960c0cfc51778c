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
from webkeep.model.cookie_file import read_cookie_file
from webkeep.model.cookies import Cookie
from webkeep.model.errors import UsageError, WebkeepError
from webkeep.model.settings import USER_AGENT, Settings

Storage = dict[str, dict[str, Any]]
"""By origin: its `local` and `session` items and its `databases`, as `browser/page/storage.js` reads them."""


@dataclass(repr=False)
class Login:
    cookies: list[Cookie] = field(default_factory=list)
    storage: Storage = field(default_factory=dict)
    user_agent: str = ""
    """The user agent of the browser that signed in."""

    @property
    def is_given(self) -> bool:
        return bool(self.cookies or self.storage)

    def note_storage(self, said: str) -> None:
        """Takes in a page's report of its origin's storage. The report is untrusted."""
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
    """Uses the login's user agent, on phones too, since a site may end a session when that changes."""
    if not (
        settings.login
        and settings.user_agent == USER_AGENT
        and (agent := Login.load(settings.login).user_agent)
    ):
        return settings
    on_phones = settings.mobile_user_agent or (agent if settings.mobile == "auto" else None)
    return replace(settings, user_agent=agent, mobile_user_agent=on_phones)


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
