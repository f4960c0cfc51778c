"""The base of every view: a SQLite database that is filled from the captures when it is first needed."""

import os
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar

from sqlalchemy import ColumnElement, func, select

from webkeep.archive.archive import Archive
from webkeep.archive.captures import ALL_CAPTURES, Capture
from webkeep.db import driver
from webkeep.db.schema import captures, edition
from webkeep.model.errors import ArchiveError

_c = captures.c
_FOLLOWER = """
import os, sys, threading, time
from webkeep import Archive
from {module} import {kind}
threading.Thread(target=lambda: (sys.stdin.read(), os._exit(0)), daemon=True).start()
view = {kind}(Archive(sys.argv[1]))
while True:
    view.update()
    time.sleep(1)
"""
"""A program that keeps a view up to date. It ends when its parent's pipe closes."""


class View(ABC):
    """Follows the catalog by its row numbers. It has a file of its own, so it never holds up a crawl."""

    name: ClassVar[str]
    """Changes with the view's layout, which makes archives build it anew."""
    tables: ClassVar[dict[str, str]]
    """Each one's name, and the statements that create it."""
    batch: ClassVar[int]

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        folder = archive.folder.views
        if not os.access(archive.folder.root, os.W_OK):
            self._scratch = tempfile.TemporaryDirectory(prefix="webkeep-")
            folder = Path(self._scratch.name)
        self._path = folder / f"{self.name}.sqlite"
        self._builder: threading.Thread | None = None
        self._builder_lock = threading.Lock()
        self._error: ArchiveError | None = None

    @abstractmethod
    def wanted(self) -> list[ColumnElement[bool]]:
        """Which captures it is made from."""

    @abstractmethod
    def add(self, database: sqlite3.Connection, batch: Sequence[Capture]) -> None: ...

    def finish(self, database: sqlite3.Connection) -> None:  # noqa: B027 (Most have nothing to do.)
        """Is called each time that it has caught up."""

    def _is_beside_a_page(self, capture: Capture) -> bool:
        """Whether it is what a script is given at the address of a page."""
        return (
            not capture.is_plain and (page := self._archive.find(capture.url)) is not None and page.is_plain
        )

    def updates(self) -> Iterator[float]:
        """Takes in the captures that are new, and gives the share that is done after each batch."""
        while (share := self._step()) < 1:
            yield share

    @contextmanager
    def updated_alongside(self) -> Iterator[None]:
        """Updates it in a second process during a large import, unless that would need a secret."""
        if self._archive.folder.key or self._archive.address.is_database:
            yield
            return
        kind = type(self)
        program = _FOLLOWER.format(module=kind.__module__, kind=kind.__name__)
        command = [sys.executable, "-P", "-c", program, str(self._archive.folder.root)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as follower:
            try:
                yield
            finally:
                follower.kill()

    def update(self) -> None:
        for _ in self.updates():
            pass

    def update_within(self, seconds: float) -> bool:
        """Says whether that was time enough. If not, the work goes on in the background."""
        with self._builder_lock:
            if not (self._builder and self._builder.is_alive()):
                self._builder = threading.Thread(target=self._build, daemon=True)
                self._builder.start()
            builder = self._builder
        builder.join(seconds)
        if error := self._error:
            self._error = None
            raise error
        return not builder.is_alive()

    def query(self, sql: str, *values: object) -> list[tuple[Any, ...]]:
        with self.database(is_scanned=True) as database:
            return database.execute(sql, values).fetchall()

    @contextmanager
    def database(self, is_scanned: bool = False) -> Iterator[sqlite3.Connection]:
        key = self._archive.folder.key
        try:
            self._path.parent.mkdir(exist_ok=True)
            with closing(driver.connect(self._path, key)) as database:
                database.executescript("PRAGMA synchronous=NORMAL; PRAGMA cache_size=-100000")
                if is_scanned:  # A new connection has an empty cache, and would copy in each page.
                    database.execute(f"PRAGMA mmap_size={1 << 30}")
                if not database.execute("PRAGMA user_version").fetchone()[0]:
                    database.execute("PRAGMA journal_mode=WAL")
                    creation = ";".join(self.tables.values())
                    database.executescript(
                        "BEGIN IMMEDIATE; CREATE TABLE IF NOT EXISTS mark (capture, edition);"
                        f"{creation}; PRAGMA user_version=1; COMMIT"
                    )
                    self._delete_other_layouts()
                yield database
        except (OSError, driver.driver(key).DatabaseError) as error:
            raise ArchiveError(
                f"Cannot use {self._path}: {error}. If its disk has room, delete it to have it made again."
            ) from error

    def _delete_other_layouts(self) -> None:
        """Nothing reads them any more, and they would count against the quota."""
        for path in self._path.parent.glob(f"{self.name.rpartition('-')[0]}-[0-9]*.sqlite*"):
            if not path.name.startswith(self._path.name):
                with suppress(OSError):
                    path.unlink()

    def _build(self) -> None:
        try:
            for _ in self.updates():
                time.sleep(0.001)  # Lets requests have the interpreter.
        except ArchiveError as error:
            self._error = error

    def _step(self) -> float:
        with self.database() as database, self._archive.catalog.read() as catalog:
            database.execute("BEGIN IMMEDIATE")
            current = catalog.scalar(select(edition))
            done, marked = database.execute("SELECT * FROM mark").fetchone() or (0, current)
            if marked != current:
                for table in ("mark", *self.tables):
                    database.execute(f"DELETE FROM {table}")
                done = 0
            resolved = _c.refers_to.is_(None)
            newest = catalog.scalar(select(_c.id).where(resolved).order_by(_c.id.desc()).limit(1)) or 0
            if done < newest:
                ahead = select(_c.id).where(resolved, _c.id > done).order_by(_c.id).limit(self.batch)
                last = catalog.execute(select(func.max(ahead.subquery().c.id))).scalar_one()
                query = ALL_CAPTURES.where(_c.id.between(done + 1, last), *self.wanted()).order_by(_c.id)
                self.add(database, list(map(Capture._make, catalog.execute(query))))
                done = last
                database.execute("DELETE FROM mark")
                database.execute("INSERT INTO mark VALUES (?, ?)", (done, current))
            if done >= newest:
                self.finish(database)
            database.execute("COMMIT")
            return done / newest if done < newest else 1
