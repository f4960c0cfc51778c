"""Writes the script that keeps a site's own scripts working in its mirror, and all that it reads."""

import json
from collections.abc import Iterator
from pathlib import Path

from webkeep.export.destination import OutputFolder
from webkeep.export.links import Targets
from webkeep.export.names import OWN, quoted
from webkeep.export.table import Table
from webkeep.model.scripts import joined
from webkeep.policy import volatile
from webkeep.replay import rules, sizes
from webkeep.replay.sockets import SOCKETS, conversations_of

RUNTIME = f"{OWN}/runtime.js"
STATIC = Path(__file__).with_name("static")
_MODULES = {
    "replay": "hooks density routers sockets",
    "export": "base volatile table addresses markup elements cookies requests workers navigation location"
    " arrival start",
}


def write_runtime(targets: Targets, folder: OutputFolder, has_search: bool) -> None:
    """A large table comes in parts, which pages fetch as they need them."""
    table = Table(targets)
    for number, (page, conversations) in enumerate(_conversations(targets)):
        folder.write(path := f"{OWN}/sockets/{number}.json", [json.dumps(conversations).encode()])
        table.add(f"@{page.partition('://')[2]}", {"path": path})
    first_keys, part = [], ""
    for number, (first_key, part) in enumerate(table.parts()):
        first_keys.append(first_key)
        folder.write(f"{OWN}/table/{number}.json", [part.encode()])
    mirror = {
        "hosts": {host: _about(targets, host) for host in targets.plan.roots},
        "isSealed": targets.is_sealed,
        "hasSearch": has_search,
        "parts": first_keys,
        "table": json.loads(part) if len(first_keys) == 1 else None,
        "changesPages": sorted(table.changes_pages),
        "volatile": volatile.patterns(),
        "sizes": sizes.patterns(),
    }
    source = joined(
        Path(__file__).parents[1] / f"{package}/page/{name}.js"
        for package, names in _MODULES.items()
        for name in names.split()
    )
    source = source.replace('"MIRROR"', json.dumps(mirror, separators=(",", ":")), 1)
    folder.write(RUNTIME, [f"(() => {{\n{source}}})();\n".encode()])


def _about(targets: Targets, host: str) -> dict[str, object]:
    plan = targets.plan
    home = f"{plan.schemes[host]}://{host}/"
    return {
        "folder": quoted(plan.roots[host]),
        "scheme": plan.schemes[host],
        "cookies": plan.snapshot.cookies_on_arrival(home),
        "sessionIds": list(rules.session_ids(plan.snapshot.archive, home)),
    }


def _conversations(targets: Targets) -> Iterator[tuple[str, list[object]]]:
    snapshot = targets.plan.snapshot
    for url in sorted(snapshot.subjects_of(SOCKETS)):
        if page := targets.plan.capture_of(url.partition("#")[0]):
            yield url, conversations_of(snapshot.archive, url, page.time, page.snapshot, page.device)
