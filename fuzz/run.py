"""Fuzzes webkeep's parsers: `python fuzz/run.py [--seconds 10] [TARGET...]`.

Hypothesis edits each target's samples in search of an exception other than a UsageError. Then each
short piece of a sample is repeated, in search of time that grows faster than the input.
"""

import argparse
import random
import re
import signal
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import suppress

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from webkeep.model.errors import UsageError

from targets import TARGETS, Target

TOKEN = re.compile(rb"\w+|.", re.DOTALL)
ODD = [
    *(bytes([byte]) for byte in b"\0\r\n\t \"'\\%#?&@:;,/*[]{}<>-0\xff"),
    *(letter.encode() for letter in "\ufeff\u2028\x85²٣İ\u017f😀"),
    *rb"\ud800 %ff nan 1e999 null [] {} true".split(),
    *(b"", b"-1", b"9" * 30, b"9" * 5000, b"[" * 3000, b"(" * 3000),
]
SIZES = (4_000, 16_000, 64_000)
LONGEST_RUN = 1.5


class TooSlowError(BaseException):
    """Not an Exception, which a parser might catch."""


class Trial:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.runs = 0
        self.findings: dict[str, str] = {}

    def run(self, data: bytes) -> float:
        """Gives the seconds of CPU that it took."""
        self.runs += 1
        start = time.process_time()
        signal.setitimer(signal.ITIMER_PROF, LONGEST_RUN)
        try:
            with suppress(UsageError):
                self.target.parse(data)
        except (Exception, TooSlowError) as error:
            frames = traceback.extract_tb(error.__traceback__)
            frame = next((each for each in frames[::-1] if "/webkeep/" in each.filename), frames[-1])
            place = f"{type(error).__name__} at {frame.filename.rpartition('/webkeep/')[2]}:{frame.lineno}"
            self.findings.setdefault(place, f"{error!s:.80} for {shortened(data)}")
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        return time.process_time() - start

    def edit(self, until: float) -> None:
        pieces = ODD + sorted({token for sample in self.target.samples for token in TOKEN.findall(sample)})
        edits = st.tuples(st.integers(0, 999), st.integers(0, 3), st.sampled_from(pieces) | st.binary())

        @settings(
            deadline=None, database=None, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
        )
        @given(st.sampled_from(self.target.samples), st.lists(edits, min_size=1, max_size=8))
        def attempt(sample: bytes, chosen: list[tuple[int, int, bytes]]) -> None:
            tokens = TOKEN.findall(sample)
            for place, length, piece in chosen:
                place %= len(tokens)
                tokens[place : place + length] = [piece]
                self.run(b"".join(tokens))

        while time.process_time() < until:
            attempt()

    def stretch(self, until: float) -> None:
        for before, piece, after in cuts(self.target.samples):
            if time.process_time() > until:
                return
            seconds = 0.0
            for size in SIZES:
                data = before + piece * (size // len(piece)) + after
                earlier, seconds = seconds, self.run(data)
                if seconds < max(0.003, 7 * earlier):  # Four times the input may take four times as long.
                    break
            else:
                self.findings.setdefault(f"Growth with {piece!r}", f"{seconds:.2f} s for {shortened(data)}")


def cuts(samples: list[bytes]) -> Iterator[tuple[bytes, bytes, bytes]]:
    """Each piece and what is around it. Some lose their end, since patterns are slowest when they fail."""
    split = [TOKEN.findall(sample) for sample in samples]
    spans = [
        (tokens, n, n + more) for tokens in split for n in range(len(tokens)) for more in (1, 2, 3, 5, 8)
    ]
    for tokens, start, end in random.sample(spans, len(spans)):
        before, piece, after = (b"".join(part) for part in (tokens[:start], tokens[start:end], tokens[end:]))
        yield before, piece, random.choice([after, b"\x01"])


def shortened(data: bytes) -> str:
    return repr(re.sub(rb"(?s)(.{1,60}?)\1{20,}", rb"<<\1 repeated>>", data)[:400])


def interrupt(*_: object) -> None:
    raise TooSlowError


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=float, default=10, help="of CPU for each target")
    arguments = parser.parse_args()
    signal.signal(signal.SIGPROF, interrupt)
    found = 0
    for name in arguments.targets or TARGETS:
        trial = Trial(TARGETS[name])
        for sample in trial.target.samples:
            trial.target.parse(sample)
        end = time.process_time() + arguments.seconds
        trial.stretch(end - arguments.seconds / 2)
        trial.edit(end)
        print(f"{name}: {trial.runs:,} runs", flush=True)
        for what, example in trial.findings.items():
            print(f"  {what}: {example}", flush=True)
        found += len(trial.findings)
    return int(found > 0)


if __name__ == "__main__":
    sys.exit(main())
