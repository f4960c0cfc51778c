"""Reads JSON that anyone may have written, such as a record in an imported file."""

import json
import re
from typing import Any

_SURROGATES = re.compile(r"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.IGNORECASE)


def parse_json(content: bytes | str) -> Any:
    """Lone surrogates become U+FFFD and huge numbers None, so all can be stored. Raises ValueError."""
    text = content if isinstance(content, str) else content.decode("utf-8-sig", errors="replace")
    text = _SURROGATES.sub(lambda match: match[1] or "\ufffd", text)
    try:
        return json.loads(text, parse_int=_integer, parse_float=_number, parse_constant=_number)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _integer(text: str) -> int | None:
    return None if _number(text) is None else int(text)


def _number(text: str) -> float | None:
    return number if abs(number := float(text)) < 2**63 else None
