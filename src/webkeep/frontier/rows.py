"""Entries as rows of the catalog."""

import json
from collections.abc import Sequence
from typing import Any

from sqlalchemy import select

from webkeep.db.schema import entries
from webkeep.frontier.entry import Discovery, Entry, Outcome, State
from webkeep.model.devices import phone_with
from webkeep.model.exchange import Cause, Zone
from webkeep.model.links import Hint, Kind

ENTRY = select(*(entries.c[name] for name in ("id", "url", *Discovery._fields)))
CHANGING = (*Discovery._fields, "priority", *Outcome._fields)
IS_WORTH_A_RETRY = (entries.c.state == State.FAILED) | (entries.c.reason == Cause.NO_SUCH_HOST.value)
"""No name is found while the network is down."""


def columns_of(discovery: Discovery, outcome: Outcome) -> tuple[object, ...]:
    """In the order of `CHANGING`."""
    *plain, redirects, import_map, hint, device, hops = discovery
    as_text = (
        " ".join(redirects) or None,
        import_map,
        hint and json.dumps(hint),
        device and device.user_agent,
    )
    return (*plain, *as_text, hops, discovery.priority, *outcome)


def entry_of(row: Sequence[Any]) -> Entry:
    """From a row that starts with the columns of `ENTRY`."""
    id_, url, kind, depth, nesting, reach, is_seed, via, is_aside, is_lean = row[:10]
    redirects, import_map, hint, agent, hops = row[10:15]
    discovery = Discovery(
        *(Kind(kind), depth, nesting, Zone(reach), bool(is_seed), via, bool(is_aside), bool(is_lean)),
        *(tuple(redirects.split()) if redirects else (), import_map, hint and Hint(*json.loads(hint))),
        agent and phone_with(agent),
        hops,
    )
    return Entry(id_, url, discovery)
