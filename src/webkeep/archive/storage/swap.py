"""Replaces some WARC files with others in one step, and wipes what the old ones left behind.

The new files go to the store's `purge` folder. Writing the plan there commits the swap. All that follows
can be repeated, and whoever finds the plan finishes it.
"""

import json
import re
import secrets
import shutil
import time
from contextlib import closing, suppress
from pathlib import Path

from sqlalchemy import select

from webkeep.archive.ingest.indexing import Indexer
from webkeep.archive.ingest.rebuilding import replace_files
from webkeep.archive.storage.folder import Folder
from webkeep.db import driver
from webkeep.db.catalog import Catalog
from webkeep.db.forgetting import forget_urls
from webkeep.db.schema import warc_files
from webkeep.model.errors import ArchiveError

_PLAN = "purge/plan.json"
_TOKEN = re.compile(r"(?:-[\da-f]{8})?\.warc\.gz$")
_TRIES, _PAUSE = 50, 0.1


def begin(folder: Folder) -> None:
    """The new files are then written to `folder.draft_swap`."""
    shutil.rmtree(folder.draft_swap, ignore_errors=True)
    folder.draft_swap.mkdir()
    for name in folder.store.sizes("purge"):
        folder.store.delete(f"purge/{name}")


def draft_of(folder: Folder, name: str) -> Path:
    """Where to write a WARC file's successor. It has another name, since both exist for a while."""
    return folder.draft_swap / _TOKEN.sub(f"-{secrets.token_hex(4)}.warc.gz", name)


def commit(folder: Folder, replaced: list[str], urls: list[str], hosts: list[str]) -> None:
    """`urls` and `hosts` are those of which nothing is left."""
    for path in list(folder.draft_swap.iterdir()):
        folder.store.put(f"purge/{path.name}", path)
    plan, draft = {"replaced": replaced, "urls": urls, "hosts": hosts}, folder.draft_swap / "plan"
    folder.replace(draft, [json.dumps(plan).encode()])
    folder.store.put(_PLAN, draft)


def is_under_way(folder: Folder) -> bool:
    with suppress(FileNotFoundError):
        return folder.store.size_of(_PLAN) >= 0
    return False


def finish(folder: Folder, catalog: Catalog) -> None:
    """Completes a committed swap, and discards any other. The caller holds `folder.turn()`."""
    shutil.rmtree(folder.draft_swap, ignore_errors=True)
    if is_under_way(folder):
        with folder.store.open(_PLAN) as file:
            plan = json.load(file)
        for name in folder.store.sizes("purge"):
            folder.store.move(f"purge/{name}", f"warcs/{name}")
        for name in plan["replaced"]:
            _delete_warc(folder, name)
        with catalog.write() as connection:
            listed = set(connection.scalars(select(warc_files.c.name).where(warc_files.c.length > 0)))
            forget_urls(connection, set(plan["urls"]), set(plan["hosts"]))
        new = [name for name in folder.store.sizes("warcs") if name not in listed]
        replace_files(folder, catalog, plan["replaced"], new)
        Indexer(folder, catalog).recover(resolves_all=True)
        catalog.compact()
        _empty_views(folder)
        for aside in folder.catalogs_set_aside():
            aside.unlink()
        folder.store.delete(_PLAN)
    shutil.rmtree(folder.swap, ignore_errors=True)


def _delete_warc(folder: Folder, name: str) -> None:
    """Windows refuses while a reader, such as the library, has it open."""
    for _ in range(_TRIES):
        with suppress(PermissionError):
            return folder.store.delete(f"warcs/{name}")
        time.sleep(_PAUSE)
    raise ArchiveError(
        f"Cannot delete {folder.store}/warcs/{name}: another program has it open, or it is read-only. "
        "Put that right, and the next command finishes the purge."
    )


def _empty_views(folder: Folder) -> None:
    """In place, since a server may have them open."""
    for path in folder.views.glob("*.sqlite"):
        try:
            with closing(driver.connect(path, folder.key)) as database:
                database.execute("BEGIN IMMEDIATE")
                tables = dict(
                    database.execute("SELECT name, rootpage FROM sqlite_master WHERE type = 'table'")
                )
                indexes = [name for name, page in tables.items() if not page]
                for name in tables:
                    if not name.startswith(tuple(f"{index}_" for index in indexes)):
                        database.execute(f"DELETE FROM {name}")
                for name in indexes:  # Deleted words stay in a text index until then.
                    database.execute(f"INSERT INTO {name} ({name}) VALUES ('rebuild')")
                database.execute("COMMIT")
                driver.compact(database.execute, path)
        except driver.driver(folder.key).DatabaseError as error:
            raise ArchiveError(f"Cannot empty {path}: {error}. Delete it, and it is made again.") from None
