"""Reads the text files that users write."""

from pathlib import Path

from webkeep.model.errors import UsageError
from webkeep.model.units import format_size

MAX_SIZE = 200_000_000
UNREADABLE = "\ufffd"


def read_text(path: Path, is_lenient: bool = False) -> str:
    """With "\\n" for each line end. A lenient reader gets UNREADABLE for what is in another encoding."""
    from w3lib.encoding import html_to_unicode

    try:
        with path.open("rb") as file:
            content = file.read(MAX_SIZE + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the name.") from None
    if len(content) > MAX_SIZE:
        raise UsageError(f"{path} is over {format_size(MAX_SIZE)}. Split it.")
    text = html_to_unicode("text/plain; charset=utf-8", content)[1].replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        raise UsageError(f"{path} is not a text file. Save it as text or CSV, in UTF-8.")
    if not is_lenient and UNREADABLE in text:
        line = text.count("\n", 0, text.index(UNREADABLE)) + 1
        raise UsageError(f"{path}, line {line} has a character in another encoding. Save the file as UTF-8.")
    return text
