"""Our scripts that run in other people's pages."""

import re
from collections.abc import Iterable
from pathlib import Path


def joined(modules: Iterable[Path]) -> str:
    """Only a classic script can run before a page's own, so the modules share one scope.

    Each must come after those that it imports.
    """
    source = "".join(module.read_text("utf-8") for module in modules)
    return re.sub(r"(?m)^import [^;]*;|^export ", "", source)
