"""Purging, and keeping to the quota."""

import shutil
from collections.abc import Collection
from contextlib import closing

from webkeep.archive.archive import Archive
from webkeep.archive.storage import space, swap
from webkeep.archive.storage.preferences import Preferences
from webkeep.archive.storage.profile import WINDOW_LOCK, forget_history, plain_profiles
from webkeep.model import clock
from webkeep.purge.choice import Criteria, by_criteria, by_quota
from webkeep.purge.inventory import Inventory
from webkeep.purge.removal import Previewed, Removal, Tally
from webkeep.purge.rewriting import Rewriter
from webkeep.purge.stocktaking import take_stock

_HEADROOM = 0.1
"""The share of the quota to free beyond what is needed, since purging is slow."""


def preview(archive: Archive, criteria: Criteria, is_dry_run: bool = False) -> Removal:
    """It can take minutes, so whatever would stop the purge is told first."""
    criteria.check()
    if not is_dry_run:
        with archive.folder.writing(), archive.folder.alone():
            pass
    with closing(take_stock(archive)) as inventory:
        return by_criteria(inventory, criteria)


def purge(archive: Archive, criteria: Criteria, previewed: Previewed | None = None) -> Removal:
    """After a preview, nothing goes but what that showed."""
    criteria.check()
    with archive.folder.writing(), archive.folder.alone(), closing(_after_recovery(archive)) as inventory:
        removal = by_criteria(inventory, criteria, previewed)
        _remove(archive, inventory, removal, is_thorough=True)
        if lock := archive.folder.try_lock(WINDOW_LOCK):  # A window that was killed has left its history.
            for profile in plain_profiles(archive.folder):
                forget_history(profile)
            lock.release()
    return removal


def make_room(
    archive: Archive, needed: int = 0, keep_since: int = clock.NEVER, in_use: Collection[str] = ()
) -> Tally:
    """Purges down to the quota, if the user has allowed that and it can free enough."""
    folder, chosen = archive.folder, Preferences.of(archive.folder)
    limit, removed = chosen.limit(folder), Tally()
    if limit is None or chosen.when_full != "auto":
        return removed
    with folder.writing(), folder.alone():
        while (lack := needed - (space.room(folder, archive.catalog) or 0)) > 0:
            with closing(_after_recovery(archive)) as inventory:
                removal = by_quota(inventory, lack + int(limit * _HEADROOM), keep_since, in_use)
                if not removal.captures or (needed and removal.size < lack):
                    break
                _remove(archive, inventory, removal, is_thorough=False)
            removed += removal.tally
    return removed


def _after_recovery(archive: Archive) -> Inventory:
    swap.finish(archive.folder, archive.catalog)
    archive.recover()
    return take_stock(archive)


def _remove(archive: Archive, inventory: Inventory, removal: Removal, is_thorough: bool) -> None:
    if not removal.captures:
        return
    rewriter = Rewriter(archive, inventory, removal, is_thorough)
    swap.begin(archive.folder)
    try:
        rewriter.write_all()
        swap.commit(archive.folder, rewriter.files, sorted(removal.urls), sorted(removal.hosts))
    finally:
        shutil.rmtree(archive.folder.draft_swap, ignore_errors=True)
    swap.finish(archive.folder, archive.catalog)
