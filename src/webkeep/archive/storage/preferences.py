"""What the user has chosen for an archive as a whole. It lies in a file, so that it outlasts the catalog."""

import dataclasses
import json
import re
import shutil
from dataclasses import dataclass
from typing import Any, Literal, Self

from webkeep.archive.storage.folder import Folder
from webkeep.model.errors import ArchiveError, UsageError
from webkeep.model.units import format_size, parse_size

WhenFull = Literal["ask", "auto"]
_LEAST_QUOTA = 500_000


@dataclass(frozen=True, kw_only=True)
class Preferences:
    quota: str = "none"
    """As it was written: a size, or a share of the disk."""
    when_full: WhenFull = "ask"
    is_paused: bool = False
    skipped_sites: tuple[str, ...] = ()

    @classmethod
    def of(cls, folder: Folder) -> Self:
        try:
            with folder.open(folder.preferences) as file:
                stored = json.load(file)
            return cls(**stored | {"skipped_sites": tuple(stored["skipped_sites"])})
        except FileNotFoundError:
            return cls()
        except (OSError, ValueError, TypeError, LookupError) as error:
            raise ArchiveError(f"Cannot read {folder.preferences}: {error}. Restore or delete it.") from None

    @classmethod
    def change(cls, folder: Folder, **changes: Any) -> Self:
        if not folder.can_append:
            raise UsageError(
                "Quotas and recording work on an archive in a folder, and not on one in a database."
            )
        changed = dataclasses.replace(cls.of(folder), **changes)
        changed.limit(folder)
        with folder.writing():
            folder.replace(folder.preferences, [json.dumps(dataclasses.asdict(changed)).encode()])
        return changed

    def limit(self, folder: Folder) -> int | None:
        """The quota in bytes."""
        written = self.quota.strip().lower()
        if written == "none":
            return None
        if share := re.fullmatch(r"(100|\d\d?(?:\.\d+)?) ?%", written):
            limit = int(shutil.disk_usage(folder.root).total * float(share[1]) / 100)
        elif written.endswith("%"):
            raise UsageError(f"'{self.quota}' is not a share of the disk. Write it as 10%.")
        else:
            limit = parse_size(written)
        if limit < _LEAST_QUOTA:
            raise UsageError(
                f"A quota must be {format_size(_LEAST_QUOTA)} or more. Write it as 20GB, 10% or none."
            )
        return limit
