"""Entries as rows of the catalog."""

import json
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Boolean, literal_column, select

from webkeep.db.schema import entries
from webkeep.frontier.entry import Candidate, Discovery, Entry, Outcome, State, fingerprint_of
from webkeep.model.devices import phone_with
from webkeep.model.exchange import Cause, Zone
from webkeep.model.links import PLAIN, REQUISITES, FetchOptions, Hint, Kind

_c = entries.c
ENTRY = select(*(_c[name] for name in ("id", "url", *Discovery._fields)))
WITH_OUTCOME = ENTRY.add_columns(*(_c[name] for name in Outcome._fields), _c.fingerprint)
CHANGING = (*Discovery._fields, "priority", *Outcome._fields)
QUEUED = Outcome(State.QUEUED)
_IS_A_FORBIDDEN_PART = (_c.reason == Cause.ROBOTS.value) & _c.kind.in_(REQUISITES)
IS_WORTH_A_RETRY = (_c.state == State.FAILED) | (_c.reason == Cause.NO_SUCH_HOST.value) | _IS_A_FORBIDDEN_PART
"""No name is found while the network is down, and a later run may have another --robots."""
IS_MOVED_SEED = _c.is_seed & _c.redirects.is_not(None) & _c.status.between(200, 299)
"""Where a seed's redirects ended well."""
# Spelled out, as PostgreSQL's partial indexes have them.
IS_GOOD_PAGE = literal_column("(status = 200 AND is_html)", Boolean)
IS_DENIED = literal_column("(status IN (401, 403))", Boolean)
_OUTCOME_AT = 2 + len(Discovery._fields)


def key_of(candidate: Candidate) -> bytes:
    return fingerprint_of(candidate.url, candidate.discovery.device, candidate.discovery.variant)


def columns_of(discovery: Discovery, outcome: Outcome) -> tuple[object, ...]:
    """In the order of `CHANGING`."""
    *plain, redirects, import_map, hint, device, hops, options, variant = discovery
    as_text = (" ".join(redirects) or None, import_map, hint and json.dumps(hint))
    asking = (json.dumps(options) if options != PLAIN else None, variant)
    return (*plain, *as_text, device and device.user_agent, hops, *asking, discovery.priority, *outcome)


def values_of(discovery: Discovery, outcome: Outcome) -> dict[str, object]:
    return dict(zip(CHANGING, columns_of(discovery, outcome), strict=True))


def entry_of(row: Sequence[Any]) -> Entry:
    """From a row that starts with the columns of `ENTRY`."""
    id_, url, kind, depth, nesting, reach, is_seed, via, is_aside, is_lean, *rest = row[:_OUTCOME_AT]
    redirects, import_map, hint, agent, hops, options, variant = rest
    discovery = Discovery(
        *(Kind(kind), depth, nesting, Zone(reach), bool(is_seed), via, bool(is_aside), bool(is_lean)),
        *(tuple(redirects.split()) if redirects else (), import_map, hint and Hint(*json.loads(hint))),
        device=agent and phone_with(agent),
        hops=hops,
        options=FetchOptions(*json.loads(options)) if options else PLAIN,
        variant=variant,
    )
    return Entry(id_, url, discovery)


def known_of(row: Sequence[Any]) -> tuple[Entry, Outcome]:
    """From a row that starts with the columns of `WITH_OUTCOME`."""
    state, *rest = row[_OUTCOME_AT : _OUTCOME_AT + len(Outcome._fields)]
    return entry_of(row), Outcome(State(state), *rest)
