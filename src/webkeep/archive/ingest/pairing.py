"""Tells each response in a WARC file which request it answers."""

from webkeep.archive.ingest.reading import Reading


class Pairing:
    """Either may come first, name the other or not, and lie some records away from it."""

    def __init__(self) -> None:
        self._single: dict[str, Reading] = {}
        self._previous: Reading | None = None

    @property
    def is_between_pairs(self) -> bool:
        return self._previous is None

    def note(self, reading: Reading) -> None:
        """A capture's row gains its method and body when the second of the two is noted."""
        if not (reading.asked or reading.capture):
            return
        named = (self._single.get(record_id) for record_id in reading.ids)
        previous = self._previous if self._previous and len(self._previous.ids + reading.ids) == 2 else None
        for other in (*named, previous):
            if other and other.url == reading.url and bool(other.asked) != bool(reading.asked):
                capture, asked = reading.capture or other.capture, reading.asked or other.asked
                assert capture
                assert asked
                capture.update(asked._asdict())
                for record_id in other.ids:
                    self._single.pop(record_id, None)
                self._previous = None
                return
        self._single.update((record_id, reading) for record_id in reading.ids if record_id)
        self._previous = reading

    def forget_responses(self) -> None:
        """Their rows are stored, and can change no more."""
        self._single = {key: reading for key, reading in list(self._single.items())[-1000:] if reading.asked}
