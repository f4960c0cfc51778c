"""What the rest of webkeep asks of a catalog. `sqlite` and `postgres` each give one."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from sqlalchemy import ColumnElement, Connection, Engine, Table, inspect, select
from sqlalchemy.exc import DBAPIError, IntegrityError

from webkeep.db import schema
from webkeep.model.errors import ArchiveError, WebkeepError

_MIGRATIONS = Path(__file__).with_name("migrations")


class Catalog(ABC):
    """Any number of processes may read while one at a time writes."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    @contextmanager
    def read(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except IntegrityError:
            raise
        except DBAPIError as error:
            raise self._explained(error) from error

    def scan(self) -> AbstractContextManager[Connection]:
        """For reading more rows than memory might hold."""
        return self.read()

    def entries_of(self, crawl_id: int) -> ColumnElement[bool]:
        """The condition for a statement that has to look at all of a crawl's entries."""
        return schema.entries.c.crawl_id == crawl_id

    @abstractmethod
    def write(self) -> AbstractContextManager[Connection]:
        """One transaction. It takes the write lock at once, so what it reads stays true until it ends."""

    @abstractmethod
    def next_id(self, table: Table) -> ColumnElement[int]:
        """The number that a new row would get."""

    @abstractmethod
    def compact(self) -> None:
        """Leaves no trace of deleted rows in the tables."""

    @abstractmethod
    def size(self) -> int: ...

    def check(self) -> None:  # noqa: B027 (A server looks after its own files.)
        """Raises if it is damaged."""

    def give_back_space(self) -> None:  # noqa: B027
        """After many rows were deleted."""

    def close(self) -> None:
        self._engine.dispose()

    @abstractmethod
    def _explained(self, error: DBAPIError) -> WebkeepError: ...


def migrate(connection: Connection, revision: str = "head") -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, revision)


def format_of(connection: Connection, archive: object) -> str | None:
    """None if it has no tables yet. Raises for a format from a later webkeep."""
    if not inspect(connection).has_table(schema.format_version.name):
        return None
    version: str | None = connection.scalar(select(schema.format_version))
    if version is not None and version > schema.FORMAT:
        raise ArchiveError(
            f"{archive} has format {version}, and this webkeep reads up to {schema.FORMAT}. "
            "Upgrade webkeep to open it."
        )
    return version
