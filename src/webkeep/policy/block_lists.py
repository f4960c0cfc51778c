"""The user's lists of adverts and trackers, in Adblock's format or that of a hosts file."""

import re
from collections.abc import Sequence
from pathlib import Path

from webkeep.model.errors import UsageError
from webkeep.model.links import PICTURES
from webkeep.model.textfile import read_text

BLOCK_LISTED = "on your block list"

_HOST = r"[\w-]+(?:\.[\w-]+)*\.[^\W\d][\w-]+"
_NAMES_HOSTS = re.compile(rf"(?:[\d.]+|[\da-f]*:[\w:%]+)[\s,;][\w\s,;.-]*|{_HOST}[\s,;]*", re.I).fullmatch
_IS_NO_RULE = re.compile(r"[#!\[].*|[\w\s,;:'()]*|.*[^\W\d] [^\W\d].*").fullmatch
"""A comment or a title. As a rule, a bare word would block each address that holds it."""
_TYPES = {"style": "stylesheet", "iframe": "subdocument", "frame": "subdocument", "empty": "xmlhttprequest"}
_TYPES |= {"video": "media", "audio": "media"} | {
    name: name for name in ("script", "image", "font", "websocket")
}


class BlockList:
    """Raises UsageError for a file that cannot be read, or that has no rule."""

    def __init__(self, paths: Sequence[Path]) -> None:
        import adblock

        rules = adblock.FilterSet()
        for path in paths:
            hosts, others = _rules_in(read_text(path, is_lenient=True))
            if not (hosts or others):
                raise UsageError(f"{path} has no rules. It should be an Adblock list or a hosts file.")
            rules.add_filters(hosts, format="hosts")
            rules.add_filters(others, rule_types="networkonly")
        self._engine = adblock.Engine(rules)

    def blocks(self, url: str, page: str, destination: str) -> bool:
        """`destination` is in the words of Sec-Fetch-Dest, or empty if that is not known."""
        is_a_picture = url.partition("?")[0].rpartition(".")[2].lower() in PICTURES
        kind = _TYPES.get(destination, "image" if is_a_picture else "other")
        return self._engine.check_network_urls(url, page, kind).matched


def _rules_in(text: str) -> tuple[list[str], list[str]]:
    """Host names, and Adblock's rules."""
    hosts, others = [], []
    for line in text.split("\n"):
        line = line.strip().replace('"', "")
        if _NAMES_HOSTS(named := re.split(r"\s#", line)[0].strip()):
            hosts += [name for name in re.split(r"[\s,;]+", named.lower()) if re.fullmatch(_HOST, name)]
        elif not _IS_NO_RULE(line):
            others.append(line.rstrip(",;"))
    return hosts, others
