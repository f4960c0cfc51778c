"""Sites and pages as a user names them."""

from collections.abc import Iterable

from webkeep import urls
from webkeep.model.seed import Seed
from webkeep.policy.filters import Filters


class SitePatterns:
    """A host takes in its subdomains and ports, and a path all that starts with it. `*` is anything."""

    def __init__(self, written: Iterable[str]) -> None:
        self._filters = Filters(
            f"+{rule}" for each in written for rule in _rules(each.strip().replace(" ", "%20"))
        )

    def __bool__(self) -> bool:
        return bool(self._filters)

    def __contains__(self, url: str) -> bool:
        return bool(self._filters.verdict(url))


def _rules(pattern: str) -> list[str]:
    if "*" in pattern:
        is_host = "/" not in pattern and not pattern.endswith("*")
        rules = [pattern, f"{pattern}/*", f"{pattern}:*"] if is_host else [pattern]
        return rules + (_rules(pattern[2:]) if pattern.startswith("*.") and is_host else [])
    url = Seed.parse(pattern).url
    host, rest = urls.without_www(urls.host_of(url)), url.removeprefix(urls.origin_of(url))
    return [f"{sub}{host}{port}{rest}*" for sub in ("", "*[name].") for port in ("", ":*[0-9]")]
