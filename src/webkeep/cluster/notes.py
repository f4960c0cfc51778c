"""A board on which the nodes of one run tell each other what they have learnt."""

import json
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from typing import Any, NamedTuple

from sqlalchemy import text

from webkeep import encryption
from webkeep.db.catalog import Catalog
from webkeep.db.cluster import NOW

FOR_THE_USER = " notices"
_OVERLAP = 5
"""Seconds. A note bears the time at which it was written, and shows a little later."""
_PUT = text(
    f"""INSERT INTO notes SELECT :run, *, {NOW.name}
    FROM unnest(CAST(:topics AS text[]), CAST(:names AS bytea[]), CAST(:values AS bytea[])) ORDER BY 2, 3
    ON CONFLICT (run_id, topic, name) DO UPDATE SET sealed = excluded.sealed, time = excluded.time"""
)
_NEWS = text(
    f"""SELECT {NOW.name}, name, time, sealed
    FROM unnest(CAST(:topics AS text[]), CAST(:since AS float[])) AS asked (topic, since)
    LEFT JOIN notes ON run_id = :run AND notes.topic = asked.topic AND time > since ORDER BY time"""
)


class Note(NamedTuple):
    topic: str
    """Who needs it: a host's name, a domain's, or nothing for all."""
    kind: str
    key: Any
    """A later note of the same topic, kind and key replaces it."""
    value: Any = None


class Notes:
    def __init__(self, catalog: Catalog, run_id: int, key: bytes) -> None:
        self._catalog = catalog
        self._run_id = run_id
        self._key = key
        self._read_at: dict[str, float] = {}
        self._known: dict[bytes, bytes] = {}

    def put(self, notes: Iterable[Note]) -> None:
        by_name = {
            blake2b(json.dumps(note[:3]).encode(), key=self._key, digest_size=16).digest(): note
            for note in notes
        }
        if not by_name:
            return
        boxes = {
            name: encryption.boxed(self._key, json.dumps(note).encode()) for name, note in by_name.items()
        }
        self._known |= {name: box[-16:] for name, box in boxes.items()}
        topics = [note.topic for note in by_name.values()]
        columns = {"topics": topics, "names": [*boxes], "values": [*boxes.values()]}
        with self._catalog.read() as connection:
            connection.execute(_PUT, {"run": self._run_id, **columns})

    def news(self, topics: Iterable[str]) -> Iterator[Note]:
        """Those that were neither put nor read here before."""
        since = {topic: self._read_at.get(topic, 0.0) - _OVERLAP for topic in topics}
        with self._catalog.read() as connection:
            asked = {"run": self._run_id, "topics": [*since], "since": [*since.values()]}
            rows = connection.execute(_NEWS, asked).all()
        self._read_at |= dict.fromkeys(since, min(row[0] for row in rows))
        for _, name, _, box in rows:
            if box and self._known.get(name) != box[-16:]:
                self._known[name] = box[-16:]
                yield Note(*json.loads(encryption.unboxed(self._key, box)))
