"""A store in S3, or in a server that speaks its protocol."""

import errno
import io
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, cast

from obstore import exceptions
from obstore.store import S3Store

from webkeep.archive.storage.aws import Profile
from webkeep.model.errors import OutageError, WebkeepError

_FIRST_READ, _LARGEST_READ = 1 << 17, 1 << 23
_LARGEST_COPY = 5_000_000_000
"""S3 copies no larger file by itself."""
_VARIABLES = {
    "endpoint": ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"),
    "region": ("AWS_REGION", "AWS_DEFAULT_REGION"),
}


def options_from_environment(profile: Profile | None) -> dict[str, str]:
    """Where the server is. Never the keys."""
    return (profile.options() if profile else {}) | {
        option: os.environ[name]
        for option, names in _VARIABLES.items()
        for name in reversed(names)
        if os.environ.get(name)
    }


class Bucket:
    """The environment overrides `options`. Its files never change, so their parts can be cached."""

    def __init__(self, address: str, options: dict[str, str], on_outage: Callable[[], None]) -> None:
        self._address = address
        self._on_outage = on_outage
        self._profile = profile = Profile.chosen()
        config: Any = options | options_from_environment(profile)
        is_plain = config.get("endpoint", "").startswith("http:")
        with self._explaining(address):
            self._s3 = S3Store.from_url(
                address,
                config=config,
                credential_provider=profile.credentials if profile and profile.has_credentials else None,
                client_options={"allow_http": is_plain, "timeout": "5m"},
                retry_config={"max_retries": 10, "retry_timeout": timedelta(seconds=10)},
            )
        self._known_size = lru_cache(10_000)(self.size_of)
        self._first_part = lru_cache(256)(self._part)

    def __str__(self) -> str:
        return self._address

    def open(self, name: str, is_lenient: bool = False) -> BinaryIO:
        def read(start: int, length: int) -> bytes:
            return (self._first_part if length <= _FIRST_READ else self._part)(name, start, length)

        return cast(BinaryIO, io.BufferedReader(_Ranges(read, self._known_size(name))))

    def size_of(self, name: str) -> int:
        with self._explaining(name):
            return self._s3.head(name)["size"]

    def sizes(self, folder: str) -> dict[str, int]:
        with self._explaining(folder):
            listed = (each for page in self._s3.list(folder) for each in page)
            sizes = {each["path"].removeprefix(folder + "/"): each["size"] for each in listed}
        return {name: size for name, size in sizes.items() if name.endswith(".warc.gz") and "/" not in name}

    def put(self, name: str, file: Path) -> None:
        with self._explaining(name, is_repeatable=True):
            self._s3.put(name, file, chunk_size=max(16 << 20, file.stat().st_size // 9000), max_concurrency=4)
        file.unlink()

    def move(self, name: str, to: str) -> None:
        if self.size_of(name) <= _LARGEST_COPY:
            with self._explaining(name):
                self._s3.rename(name, to)
            return
        # Through a file, since obstore cannot read from the store while it writes to it.
        with tempfile.TemporaryDirectory(prefix="webkeep-") as folder, self.open(name) as source:
            with (copy := Path(folder, "copy")).open("wb") as out:
                shutil.copyfileobj(source, out, _LARGEST_READ)
            self.put(to, copy)
        self.delete(name)

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError), self._explaining(name):
            self._s3.delete(name)

    def _part(self, name: str, start: int, length: int) -> bytes:
        with self._explaining(name):
            return bytes(self._s3.get_range(name, start=start, length=length))

    @contextmanager
    def _explaining(self, name: str, is_repeatable: bool = False) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, exceptions.NotFoundError):
            raise FileNotFoundError(errno.ENOENT, f"{self} or its file {name} does not exist") from None
        except (exceptions.PermissionDeniedError, exceptions.UnauthenticatedError):
            raise WebkeepError(
                f"{self} refuses this machine. Check AWS_PROFILE, or AWS_ACCESS_KEY_ID and its secret key."
            ) from None
        except exceptions.BaseError as error:
            if not is_repeatable:
                self._on_outage()
            why = str(error).partition("\n")[0].rpartition(" - ")[2]
            has_keys = os.environ.get("AWS_ACCESS_KEY_ID") or self._profile
            hint = "" if has_keys else " Neither AWS_ACCESS_KEY_ID nor AWS_PROFILE is set."
            raise OutageError(f"Cannot reach {self}: {why[:300]}.{hint}") from None


class _Ranges(io.RawIOBase):
    """Reads little for one record, and ever more while it is read straight on."""

    def __init__(self, read: Callable[[int, int], bytes], size: int) -> None:
        self._read = read
        self._size = size
        self._position = self._start = 0
        self._buffered = memoryview(b"")

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        end = self._start + len(self._buffered)
        if not self._start <= self._position < end:
            length = min(4 * len(self._buffered), _LARGEST_READ) if self._position == end else 0
            length = min(max(length, _FIRST_READ), self._size - self._position)
            self._start, self._buffered = self._position, memoryview(self._read(self._position, length))
        piece = self._buffered[self._position - self._start :][: len(buffer)]
        buffer[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)
