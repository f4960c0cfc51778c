"""Rewrites the few things in a script that the mirror's own script cannot replace as it runs.

They are `location`, the address in a computed `import()`, and the origin that a message is sent to. Each
value is passed through a function that gives back all else as it is, so a name that means something else
does no harm.
"""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

import tree_sitter_javascript
from tree_sitter import Language, Node, Parser

LARGEST_SCRIPT = 12_000_000
"""Bytes. Its syntax tree takes about fifty times as much."""
_STEPS_FOR_ANY, _STEPS_FOR_A_BYTE = 2_000_000, 100
_PARSING_STEPS_FOR_ANY, _BYTES_FOR_A_PARSING_STEP, _READ = 1000, 4, 4096
"""A script without syntax errors takes one step for tens of bytes."""

_PLACES = re.compile(
    rb"""location(?<![\w$]location)(?:(?![\w$"'-]| \w)|(?<=\[["']location))|postMessage\s*\("""
    rb"""|import(?<![\w$.]import)\s*\((?!\s*(?:"[^"]*"|'[^']*'|`[^`$]*`)\s*\)|(?!await|new)\w+ \w)"""
)
_READS_ITS_CHILDREN = frozenset({
    "arguments", "array", "await_expression", "binary_expression", "return_statement", "sequence_expression",
    "spread_element", "subscript_expression", "member_expression", "template_substitution",
    "ternary_expression",
})  # fmt: skip
_READS_A_FIELD = {
    "arrow_function": "body",
    "assignment_expression": "right",
    "assignment_pattern": "right",
    "augmented_assignment_expression": "right",
    "field_definition": "value",
    "object_assignment_pattern": "right",
    "pair": "value",
    "variable_declarator": "value",
    "with_statement": "object",
}
_GLOBALS = (b"window", b"self", b"globalThis", b"document")

_Insertion = tuple[int, int, bytes]
"""Its offset, its rank among those at that offset, and its text."""


def with_site_addresses(source: str, url: str | None = None) -> str:
    """`url` is the script's own, unless it stands in a page. Raises ValueError if it cannot be done."""
    content = source.encode(errors="replace")
    offsets = [each.start() for each in _PLACES.finditer(content)]
    if not offsets:
        return source
    if len(content) > LARGEST_SCRIPT:
        raise ValueError(f"a script of over {LARGEST_SCRIPT // 1_000_000} MB")
    root = _parsed(content)
    _refuse_if_too_deep(root, offsets)
    words = filter(None, (root.descendant_for_byte_range(each, each + 1) for each in offsets))
    pieces, done = [], 0
    for offset, _, text in sorted({each for word in words for each in _insertions(word, url)}):
        pieces += [content[done:offset], text]
        done = offset
    rewritten = b"".join([*pieces, content[done:]])
    if pieces and not root.has_error and _parsed(rewritten).has_error:
        raise ValueError("rewriting a script would break it")
    return rewritten.decode()


def _refuse_if_too_deep(root: Node, offsets: list[int]) -> None:
    """tree-sitter finds a node's parent by a search from the root, and we may ask for each ancestor's."""
    steps = _STEPS_FOR_ANY + _STEPS_FOR_A_BYTE * root.end_byte
    for offset in offsets:
        cursor, length = root.walk(), 0
        while (node := cursor.node) and (place := cursor.goto_first_child_for_byte(offset)) is not None:
            length += 1 + place * node.is_error  # Other long lists are balanced trees.
        if (steps := steps - length * cursor.depth) < 0:
            raise ValueError("a script is nested too deeply")


def _parsed(content: bytes) -> Node:
    """After some syntax errors, tree-sitter goes back over the same text again and again."""
    steps: float = _PARSING_STEPS_FOR_ANY + len(content) // _BYTES_FOR_A_PARSING_STEP

    def is_spent(*_: object) -> bool:
        nonlocal steps
        return (steps := steps - 1) < 0

    def read(offset: int, _: object) -> bytes:
        return b"" if is_spent() else content[offset : offset + _READ]

    with suppress(ValueError):  # Which it raises when it is stopped.
        tree = Parser(_language()).parse(read, progress_callback=is_spent)
        if not is_spent():
            steps = math.inf  # A node's text is read in the same way.
            return tree.root_node
    raise ValueError("a script has too many syntax errors")


@cache
def _language() -> Language:
    return Language(tree_sitter_javascript.language())


def _insertions(word: Node, url: str | None) -> Iterator[_Insertion]:
    if (parent := word.parent) is None:
        return
    match word.type, word.text:
        case "import", _:
            yield from _through("module", _argument(parent.parent, 0), f",{json.dumps(url)}" if url else "")
        case "property_identifier" | "identifier", b"postMessage":
            target = _argument(parent if word.type == "identifier" else parent.parent, 1)
            yield from _through("origin", target) if target and target.type != "array" else ()
        case "identifier", b"location" if _is_assigned(word):
            yield from _through("destination", parent.child_by_field_name("right"), ",location")
        case "identifier", b"location":
            yield from _if_read(word)
        case "property_identifier", b"location" if parent.type == "member_expression" and _is_assigned(
            parent
        ):
            holder = parent.child_by_field_name("object")
            yield from _through("holder", holder) if holder and holder.type != "super" else ()
        case "property_identifier", b"location" if parent.type == "member_expression":
            yield from _if_read(parent)
        case "string_fragment", b"location" if parent.parent and parent.parent.type == "subscript_expression":
            yield from _if_read(parent.parent)
        case "shorthand_property_identifier", b"location":
            yield word.end_byte, -1 << 40, b":" + _opening("location") + b"location))"
        case "property_identifier", b"location" if parent.type == "pair_pattern":
            yield from _through("holder", _taken_apart_by(parent.parent))
        case "shorthand_property_identifier_pattern", b"location":
            yield from _through("holder", _taken_apart_by(parent))


def _is_assigned(node: Node) -> bool:
    parent = node.parent
    return bool(
        parent and parent.type == "assignment_expression" and parent.child_by_field_name("left") == node
    )


def _if_read(node: Node) -> Iterator[_Insertion]:
    outer, parent = node, node.parent
    while parent and parent.type == "parenthesized_expression":
        outer, parent = parent, parent.parent
    if parent is None or parent.has_error:
        return
    field = _READS_A_FIELD.get(parent.type)
    is_read = parent.child_by_field_name(field) == outer if field else parent.type in _READS_ITS_CHILDREN
    goes_on = parent.child_by_field_name("object") == node and not parent.child_by_field_name(
        "optional_chain"
    )
    if is_read and not (goes_on and _may_stop_short(node)):
        yield from _through("location", node)


def _may_stop_short(chain: Node | None) -> bool:
    """As `a?.location.href` does without an `a`, which it would no longer do if it were cut in two."""
    while chain and chain.type in ("member_expression", "subscript_expression", "call_expression"):
        inner = chain.child_by_field_name("object") or chain.child_by_field_name("function")
        if chain.child_by_field_name("optional_chain") and not (inner and inner.text in _GLOBALS):
            return True
        chain = inner
    return False


def _argument(call: Node | None, place: int) -> Node | None:
    arguments = call.child_by_field_name("arguments") if call else None
    given = [each for each in arguments.named_children if each.type != "comment"] if arguments else []
    return given[place] if place < len(given) and given[place].type != "spread_element" else None


def _taken_apart_by(pattern: Node | None) -> Node | None:
    parent = pattern.parent if pattern else None
    if parent and parent.type in ("variable_declarator", "assignment_expression", "assignment_pattern"):
        return parent.child_by_field_name(_READS_A_FIELD[parent.type])
    return None


def _through(helper: str, node: Node | None, more: str = "") -> Iterator[_Insertion]:
    if node is None or node.has_error:
        return
    outer, length = node, node.end_byte - node.start_byte
    while (
        outer.type != "expression_statement" and outer.parent and outer.parent.start_byte == node.start_byte
    ):
        outer = outer.parent
    if outer.type == "expression_statement":  # Or the bracket would continue a line without a semicolon.
        yield node.start_byte, -1 << 41, b" void 0,"
    yield node.start_byte, -length, _opening(helper)
    yield node.end_byte, length - (1 << 39), f"{more}))".encode()


def _opening(helper: str) -> bytes:
    """It also runs where our script is not, as in a function that is turned into text and sent elsewhere."""
    return b"((globalThis.__mirror?.%s??(v=>v))(" % helper.encode()
