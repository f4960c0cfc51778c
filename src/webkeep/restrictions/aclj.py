"""pywb's access control files."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from webkeep.model import clock
from webkeep.model.errors import UsageError
from webkeep.model.json_input import parse_json
from webkeep.restrictions.rules import AccessRule

_EVERYTHING = "*,"
_OWN = ("target", "reason", "match", "access", "since", "until", "ends", "files")
_USUAL_REASON = "Access to it is restricted"


def read_aclj(text: str, by: str = "") -> tuple[list[AccessRule], list[str]]:
    """Also says which lines it passed over. One bad line refuses the whole file."""
    rules, passed_over, now = list[AccessRule](), list[str](), clock.now()
    for number, line in enumerate(map(str.strip, text.removeprefix("\ufeff").splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        try:
            key, about = _parsed(line)
            if "user" in about:
                passed_over.append(f"Line {number} was skipped: it applies to only one user.")
                continue
            own = [AccessRule.from_json(each) for each in about.get("webkeep", ())] or [_rule_of(key, about)]
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError):
            example = 'org,example)/page - {"access": "block"}'
            raise UsageError(f"Line {number} is not a rule. A rule looks like this: {example}") from None
        except UsageError as error:
            raise UsageError(f"Line {number}: {error}") from None
        rules += (replace(each, by=by) for each in own if now < each.end)
        passed_over += (
            f"Line {number} was skipped: its rule has already ended." for each in own if each.end <= now
        )
    if not (rules or passed_over):
        raise UsageError("It has no rules.")
    return list(dict.fromkeys(rules)), passed_over


def write_aclj(
    rules: Sequence[AccessRule], related: Mapping[AccessRule, Sequence[str]]
) -> tuple[str, list[str]]:
    """`related` has the other URLs of blocked pages. Also says where pywb will block more than we do."""
    by_key = defaultdict[str, list[AccessRule]](list)
    for rule in rules:
        for key in (
            *rule.keys,
            *(AccessRule(url.replace("*", "%2A")).keys[0] for url in related.get(rule, ())),
        ):
            by_key[key].append(rule)
    lines, widened = [], {each for each in rules if each.ends}
    for key, alike in by_key.items():
        wider = [each for each in _wider_than(key, by_key) if each.access != "allow"]
        blocking = [each for each in alike if each.access != "allow"]
        # A wider block that is newer overrides an exception.
        alike = [
            each for each in alike if each in blocking or all(other.time <= each.time for other in wider)
        ]
        if not alike:
            continue
        rule = (blocking or alike)[-1]
        about: dict[str, Any] = {"access": rule.access, "url": rule.target}
        if rule.since or rule.until:
            # pywb takes one date, and outside it allows what a wider rule would block.
            if len(alike) == 1 and not (wider or (rule.since and rule.until)):
                about |= _date_of(rule)
            else:
                widened.add(rule)
                about["access"] = wider[0].access if rule.access == "allow" and wider else rule.access
        about["webkeep"] = [{name: getattr(each, name) for name in _OWN} for each in dict.fromkeys(alike)]
        lines.append(f"{key or _EVERYTHING} - {json.dumps(about)}\n")
    notes = [
        f"pywb cannot keep the dates of the rule for {each.in_words()}." for each in rules if each in widened
    ]
    return "".join(sorted(lines, reverse=True)), notes


def _parsed(line: str) -> tuple[str, dict[str, Any]]:
    start, brace, rest = line.partition("{")
    key, *_ = start.split()
    if re.search(r"[./]", key.partition(")")[0]):
        raise UsageError("it begins with an address. Write example.org/page as the key org,example)/page.")
    return key.lower(), {name.lower(): value for name, value in parse_json(brace + rest).items()}


def _rule_of(key: str, about: dict[str, Any]) -> AccessRule:
    if about.keys() & {"newer", "older"}:
        raise UsageError("'newer' and 'older' are not supported. Give 'before' or 'after' with a date.")
    access = about["access"].lower().removesuffix("_ignore_embargo")
    dates: dict[str, Any] = {}
    if before := about.get("before"):
        dates["until"] = clock.stamp(clock.period(str(before))[1] - clock.SECOND)
    elif after := about.get("after"):
        dates["since"] = clock.stamp(clock.period(str(after))[1] + clock.SECOND)
    reason = about.get("reason") or _USUAL_REASON * (access == "block")
    return AccessRule("" if key == _EVERYTHING else key, reason, "surt", access, **dates)


def _date_of(rule: AccessRule) -> dict[str, str]:
    first, last = rule.span
    with suppress(OverflowError):  # Then it covers all time.
        return {"after": clock.stamp(first - 1)} if rule.since else {"before": clock.stamp(last + 1)}
    return {}


def _wider_than(key: str, by_key: Mapping[str, Sequence[AccessRule]]) -> Iterator[AccessRule]:
    for length in range(len(key)):
        yield from by_key.get(key[:length], ())
