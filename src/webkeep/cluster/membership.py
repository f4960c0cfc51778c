"""This node's row among the members. Whatever it holds is its own for as long as that lasts."""

import secrets
from collections.abc import Mapping

from sqlalchemy import Connection, insert, select, update

from webkeep.cluster.archive import SharedArchive
from webkeep.db.cluster import NOW, members
from webkeep.model.errors import OutageError

_c = members.c


class DismissedError(OutageError):
    def __init__(self) -> None:
        super().__init__("This worker was silent for too long, and its work has been given to others.")


class Membership:
    def __init__(self, archive: SharedArchive, name: str, has_browser: bool) -> None:
        self.id = secrets.randbelow(2**53) + 1
        self._trouble: str | None = None
        self._archive = archive
        self._busy_with: dict[object, int] = {}
        row = {"id": self.id, "name": name, "has_browser": has_browser, "runs": [], "figures": {}}
        with archive.catalog.read() as connection:
            connection.execute(insert(members).values(**row, client=archive.catalog.client, seen=NOW))

    @property
    def is_in_trouble(self) -> bool:
        return self._trouble is not None

    def note_trouble(self, trouble: str | None) -> bool:
        """Says whether this is news."""
        was, self._trouble = self._trouble, trouble
        return was != trouble

    def confirm(self, connection: Connection) -> None:
        """The check at commit. It cannot be dismissed from here to the end of the transaction."""
        if self._archive.catalog.has_failed or self._archive.folder.has_failed:
            # A tab may have taken that for a missing file.
            raise OutageError("The database or the store failed while this work was done.")
        own_row = select(_c.id).where(_c.id == self.id).with_for_update(read=True, key_share=True)
        if connection.scalar(own_row) is None:
            raise DismissedError

    def report(self, figures: Mapping[str, object]) -> None:
        """For `status`. A member that has not reported for the length of a lease is dismissed."""
        self._change(seen=NOW, figures={**figures, "trouble": self._trouble})

    def note_busy(self, part: object, run_id: int | None) -> bool:
        """A run does not end while a member is busy with it. Says whether this is news."""
        if is_news := self._busy_with.get(part) != run_id:
            self._busy_with = {each: run for each, run in (self._busy_with | {part: run_id}).items() if run}
            self._change(runs=list(self._busy_with.values()))
        return is_news

    def _change(self, **values: object) -> None:
        with self._archive.catalog.read() as connection:
            if not connection.execute(update(members).where(_c.id == self.id).values(values)).rowcount:
                raise DismissedError
