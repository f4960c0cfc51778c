"""Where an archive is: in a folder, or in a PostgreSQL database."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from webkeep.model.errors import UsageError

_SCHEME = re.compile(r"([a-z][a-z\d+]+):/", re.IGNORECASE)
_ESCAPED = r"(?:[^@/%\s]|%[\da-fA-F]{2})*"
_DATABASE = re.compile(rf"(?:{_ESCAPED}@)?[^@/?\s]*(?:/[^@?\s]*)?(?:\?(?:[^%\s]|%[\da-fA-F]{{2}})*)?")
_PASSWORDS = re.compile(r"(?<=://)([^:@/]*):[^@/]*(?=@)|(?<=[?&])\w*password=[^&]*&?")


@dataclass(frozen=True, repr=False)
class Address:
    """As text it has no password. `os.fspath` gives all of it."""

    _text: str

    @classmethod
    def of(cls, given: str | os.PathLike[str]) -> "Address":
        text = os.fspath(given)
        if not (scheme := _SCHEME.match(text)):
            if re.search(r"[\x00-\x1f]", text):  # As TOML makes of "C:\new".
                raise UsageError(
                    f"The folder {text!r} has a control character. In TOML, put a path in single quotes."
                )
            return cls(str(Path(text)))
        # These messages leave the address out, since it may hold a password.
        if scheme[1].lower().partition("+")[0] not in ("postgresql", "postgres"):
            raise UsageError("An archive is a folder or a postgresql:// address. A bucket goes in --storage.")
        start, _, rest = text.strip().partition("://")
        if start != scheme[1] or not _DATABASE.fullmatch(rest):
            raise UsageError(
                "Write the address as postgresql://user:password@host/database. "
                "In a password, write @ as %40, / as %2F and % as %25."
            )
        return cls("postgresql://" + rest)

    @property
    def is_database(self) -> bool:
        return self._text.startswith("postgresql://")

    @property
    def name(self) -> str:
        if self.is_database:
            return str(self).partition("?")[0].rpartition("/")[2]
        return self.folder().resolve().name

    def folder(self, purpose: str = "This") -> Path:
        if self.is_database:
            raise UsageError(f"{purpose} works on an archive in a folder, and not on one in a database.")
        return Path(self._text)

    def __fspath__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        if not self.is_database:
            return self._text
        return _PASSWORDS.sub(lambda match: match[1] or "", self._text).rstrip("?&")
