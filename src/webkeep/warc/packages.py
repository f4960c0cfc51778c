"""Opens the ZIP files that hold WARC files, such as WACZ files."""

import zipfile
import zlib
from pathlib import Path
from typing import IO, Any, BinaryIO

ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, UnicodeDecodeError)


class Package(zipfile.ZipFile):
    """For reading. Whatever is wrong with it raises one of `ZIP_ERRORS`."""

    def open(self, name: str | zipfile.ZipInfo, *others: Any, **named: Any) -> IO[bytes]:
        member = self.getinfo(name) if isinstance(name, str) else name
        # Python unpacks bzip2 and LZMA with no limit on memory.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise zipfile.BadZipFile("its compression is not deflate")
        if not 0 <= member.header_offset <= self.start_dir:
            raise zipfile.BadZipFile("it lies outside the file")
        return super().open(member, *others, **named)

    def warc_names(self) -> list[str]:
        return [
            name
            for name in dict.fromkeys(self.namelist())
            if name.lower().removesuffix(".gz").endswith((".warc", ".arc")) and "__MACOSX/" not in name
        ]


def starts_as_a_zip(file: BinaryIO) -> bool:
    """`zipfile` looks only at the end, and a WARC file may end with a ZIP file that it has captured."""
    file.seek(0)
    return file.read(4) == b"PK\3\4"


def is_a_package(path: Path) -> bool:
    """A pipe is left unread."""
    if not (path.is_file() and zipfile.is_zipfile(path)):
        return False
    with path.open("rb") as file:
        return starts_as_a_zip(file)
