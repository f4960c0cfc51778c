"""How much room an archive takes, and how much its quota leaves."""

from contextlib import suppress

from sqlalchemy import func, select

from webkeep.archive.storage.folder import Folder
from webkeep.archive.storage.preferences import Preferences
from webkeep.db.catalog import Catalog
from webkeep.db.schema import warc_files

_RESERVE = 0.03
"""The share of the quota that is kept free for the catalog's other tables."""


def used(folder: Folder, catalog: Catalog) -> int:
    """Without the journals and downloads that last only while a program is at work."""
    total = catalog.size()
    if not folder.can_append:
        with catalog.read() as connection:
            return total + (connection.scalar(select(func.sum(warc_files.c.length))) or 0)
    for path in (*folder.warcs.iterdir(), *folder.views.glob("*.sqlite"), folder.profile):
        with suppress(FileNotFoundError):
            total += path.stat().st_size
    return total


def room(folder: Folder, catalog: Catalog) -> int | None:
    """None if there is no quota."""
    limit = Preferences.of(folder).limit(folder)
    return None if limit is None else int(limit * (1 - _RESERVE)) - used(folder, catalog)
