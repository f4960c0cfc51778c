"""Keeps enough of the credentials that are still to be masked to find them again, and not to use them."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress

from webkeep.archive.storage.folder import Folder
from webkeep.policy.masking import RUN, Secrets, digest_of

Trace = tuple[int, str]
"""The length and the keyed digest of a credential's longest run of letters and digits."""


def traces_of(values: Iterable[str], key: bytes) -> set[Trace]:
    runs = (max(RUN.findall(value.encode(errors="replace")), key=len, default=b"") for value in values)
    return {(len(run), digest_of(run.decode(), key)) for run in runs if run}


class TracedSecrets(Secrets):
    def __init__(self, key: bytes, traces: Iterable[Trace]) -> None:
        super().__init__(key)
        self._traces = set(traces)
        self._lengths = {length for length, _ in self._traces}

    def out_of_text(self, text: bytes) -> bytes:
        return RUN.sub(self._masked, text)

    def _masked(self, match: re.Match[bytes]) -> bytes:
        """It may follow an escape such as `%3D`, or come before a suffix."""
        run = match[0]
        for length in (each for each in self._lengths if each <= len(run)):
            for part in {run[:length], run[-length:]}:
                if (length, digest := digest_of(part.decode(), self._key)) in self._traces:
                    return run.replace(part, digest.encode())
        return run


def stored_traces(folder: Folder) -> dict[str, set[Trace]]:
    """The traces that are still to be masked, by the names of their crawls."""
    with suppress(FileNotFoundError, ValueError), folder.store.open(folder.traces.name) as file:
        return {crawl: set(map(tuple, traces)) for crawl, traces in json.load(file).items()}
    return {}


def store_traces(folder: Folder, crawl: str, traces: set[Trace], are_masked: bool = False) -> None:
    """Adds them to a crawl's, or takes them away once they are masked."""
    with folder.writing(), folder.turn():
        stored = stored_traces(folder)
        known = stored.get(crawl, set())
        stored[crawl] = known - traces if are_masked else known | traces
        if left := {name: sorted(each) for name, each in stored.items() if each}:
            folder.replace(draft := folder.traces.with_suffix(".draft"), [json.dumps(left).encode()])
            folder.store.put(folder.traces.name, draft)
        else:
            folder.store.delete(folder.traces.name)
