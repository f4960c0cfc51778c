"""A page's features: what its scripts can see of it. Pages that share them tend to load the same."""

import hashlib
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple
from urllib.parse import unquote

from selectolax.lexbor import SelectolaxError

from webkeep.extract.document import Document, tree_of
from webkeep.model.features import PageFeatures, Setting

_LITERAL = r""""(?:[^"\\\n]|\\.){0,400}+"|'(?:[^'\\\n]|\\.){0,400}+'|`(?:[^`\\]|\\.){0,2000}+`"""
_COMMENT = r"(?m:^[ \t]*//[^\n]*)|/\*(?s:.*?)(?:\*/|\Z)"
_CODE = re.compile(rf"{_COMMENT}|({_LITERAL}|\b\d[\w.]*)|([A-Za-z_$][\w$]*)")
_STRINGS = re.compile(rf"{_COMMENT}|({_LITERAL})|[^\"'`/\n]++()")
_WORD = re.compile(r"[^\W\d][\w-]*")
_ID = re.compile(r"#([\w-]+)")
_BY_ID = re.compile(r"""getElementById\(\s*['"`]([^'"`]+)""")
_DATASET = re.compile(r"""\bdataset\.(\w+)|\.data\(\s*['"]([\w-]+)|\{([\w\s,]+)\}\s*=\s*[\w.]*dataset""")
_CALLED_WITH = re.compile(r"""(?<![.\w$])[\w$]+\(\s*['"`]([\w-]+)['"`]""")
_COMPARED = re.compile(r"""(?:[=!]==?|\bcase)\s*(['"`])(.{1,80}?)\1""")
_START_TAG = re.compile(r"<[a-zA-Z][^<>]*+>")
_TAG = re.compile(r"<([a-zA-Z][\w:-]*+)([^<>]*+)>")
_PROSE_ATTRIBUTE = re.compile(r' (?:href="(?!javascript:)|title=")[^"<>]*+"')
_ATTRIBUTE = re.compile(r"""([^\s"'=/]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S*+)))?""")
_INLINE_SCRIPT = re.compile(r"<script\b([^<>]*+)>(.*?)(?:</script|\Z)", re.IGNORECASE | re.DOTALL)
_IS_COMPOUND = re.compile(r"[\w\])][\s>+~]*[.#\[:]|[\w\])][\s>+~]+\w|[*^$~|]=").search
_LIBRARY_SIZE = 30_000
"""A larger script is taken for a library, whose own strings are not about this site's pages."""
_MOST_LEARNT = 150
_PROSE = frozenset({"href", "src", "srcset", "title", "alt", "style", "id", "class", "name", "content"})
_NO_SLOTS = _PROSE - {"id", "class", "name", "content"}
_PREFIX = re.compile(r"(?:[^\W\d_]+[-_:](?=.))?")
_TOKEN = re.compile(r"[^\W\d_]+|\d+")
_AROUND_A_NAME = re.compile(r"^\w+://[^/]*|\.\w{1,5}(?=\?|$)")
_MOST_REQUESTS = 200


class Slot(NamedTuple):
    """A place in the markup whose value scripts have put into a URL, as `python` in `language-python`."""

    tag: str
    attribute: str
    prefix: str


@dataclass
class Vocabulary:
    """The names that a page's scripts know, from their source and from watching them run."""

    words: set[str] = field(default_factory=set)
    """Those in their strings, which is where classes, tags and attributes are named."""
    ids: set[str] = field(default_factory=set)
    values: set[str] = field(default_factory=set)
    """What they may compare a value with."""
    phrases: set[str] = field(default_factory=set)
    """What they may compare an element's whole text with."""
    selectors: set[str] = field(default_factory=set)
    patterns: set[str] = field(default_factory=set)
    """What they search the text for."""
    slots: set[Slot] = field(default_factory=set)

    @property
    def size(self) -> int:
        return sum(map(len, vars(self).values()))

    def read(self, source: str) -> None:
        is_a_library = len(source) >= _LIBRARY_SIZE
        columns = zip(*(_STRINGS if is_a_library else _CODE).findall(source), ("", ""), strict=True)
        literals, identifiers = (set(filter(None, column)) for column in columns)
        strings = [literal[1:-1] for literal in literals if not literal[0].isdigit()]
        joined = " ".join(strings)
        self.words.update(_WORD.findall(joined))
        self.ids.update(_ID.findall(joined), _BY_ID.findall(source))
        named = _DATASET.findall(source) if ".data" in source else []
        for name in _WORD.findall(" ".join(chain.from_iterable(named))):
            self.words.add("data-" + re.sub("[A-Z]", r"-\g<0>", name).lower())
        if not is_a_library:
            self.values.update(strings, identifiers, (each for each in literals if each[0].isdigit()))
            self.ids.update(_CALLED_WITH.findall(source))
            self.phrases.update(phrase for _, phrase in _COMPARED.findall(source))

    def learn(self, selectors: Iterable[str], names: Iterable[str], patterns: Iterable[str]) -> None:
        """From a rendering. A numbered name is made for one page, and says nothing of others."""
        for query in sorted({*selectors, *names}):
            if len(query) < 200 and not re.search(r"\d{3}|[-_]\d+$", query):
                self.ids.update(_ID.findall(query))
                self.words.update(_WORD.findall(_ID.sub("", query)))
                if query in selectors and _IS_COMPOUND(query) and len(self.selectors) < _MOST_LEARNT:
                    self.selectors.add(query)
        self.patterns.update(sorted(patterns)[: max(_MOST_LEARNT - len(self.patterns), 0)])

    def learn_slots(self, slots: Iterable[Slot]) -> bool:
        """Says whether any was new."""
        new = sorted(set(slots) - self.slots)[: max(_MOST_LEARNT - len(self.slots), 0)]
        self.slots.update(new)
        return bool(new)

    def merge(self, other: "Vocabulary") -> None:
        for name, members in vars(other).items():
            getattr(self, name).update(members)


def vocabulary_of(sources: list[bytes]) -> Vocabulary:
    vocabulary = Vocabulary()
    for source in sources:
        vocabulary.read(source.decode(errors="replace"))
    return vocabulary


def slots_of(document: Document, requested: list[str]) -> set[Slot]:
    """Those whose value, after its prefix, is a run of whole words in one of the URLs."""
    asked = "|".join(_tokens(_AROUND_A_NAME.sub("", unquote(url))) for url in requested[:_MOST_REQUESTS])
    return {
        slot
        for tag, attributes in _distinct_tags(document.decode()[1])
        for slot, value in _values_in(tag, attributes)
        if (sought := _tokens(value)).strip() and sought in asked
    }


def features_of_each(documents: list[Document], known: Vocabulary) -> list[PageFeatures]:
    return [features_of(document, known) for document in documents]


def features_of(document: Document, known: Vocabulary) -> PageFeatures:
    text = document.decode()[1]
    own, shapes, settings = Vocabulary(), set(), set[Setting]()
    for attributes, source in _INLINE_SCRIPT.findall(text):
        if source.strip() and ("ld+json" not in attributes or "ld" in known.words):
            own.read(source if "json" not in attributes else "")
            shapes.add(_read_inline(source, known, settings))
    reader = _FeatureReader(known, own, settings)
    for tag, attributes in _distinct_tags(text):
        reader.read_tag(tag, attributes)
    reader.features.update(_matching_selectors(text, known.selectors))
    reader.features.update(_matching_phrases(text, known.phrases, reader.named_elements))
    reader.features.update(_matching_patterns(text, known.patterns))
    return PageFeatures(frozenset(shapes), frozenset(reader.features | shapes), frozenset(settings))


def _distinct_tags(text: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Without their targets, a page's thousands of links are a few distinct tags."""
    distinct = _PROSE_ATTRIBUTE.sub("", "".join(set(_START_TAG.findall(text))))
    for tag, written in set(_TAG.findall(distinct)):
        yield tag.lower(), {name.lower(): a or b or c for name, a, b, c in _ATTRIBUTE.findall(written)}


def _values_in(tag: str, attributes: dict[str, str]) -> Iterator[tuple[Slot, str]]:
    for name in attributes.keys() - _NO_SLOTS:
        for value in attributes[name].split() if name == "class" else [attributes[name][:200]]:
            prefix = found[0] if (found := _PREFIX.match(value)) else ""
            yield Slot(tag, name, prefix), value[len(prefix) :]


def _tokens(text: str) -> str:
    return f" {' '.join(_TOKEN.findall(text.lower()))} "


class _FeatureReader:
    def __init__(self, known: Vocabulary, own: Vocabulary, settings: set[Setting]) -> None:
        self.features: set[str] = set()
        self.named_elements: set[str] = set()
        self._known = known
        self._words = known.words | own.words if own.words else known.words
        self._ids = known.ids | own.ids if own.ids else known.ids
        self._values = known.values | own.values if own.values else known.values
        self._settings = settings

    def read_tag(self, tag: str, attributes: dict[str, str]) -> None:
        if tag in self._words or "-" in tag:
            self.features.add(f"<{tag}")
        for slot, value in _values_in(tag, attributes) if self._known.slots else ():
            if slot in self._known.slots:  # Without a prefix the match may be chance, and so become noise.
                self._settings.add(Setting(" ".join(slot), value, is_named=bool(slot.prefix)))
        names = [f".{name}" for name in attributes.get("class", "").split() if name in self._words]
        if attributes.get("id") in self._ids:
            names.append(f"#{attributes['id']}")
        self.named_elements.update(names)
        self.features.update(names)
        for name, value in attributes.items():
            if name.startswith("on") or value.startswith("javascript:"):
                self.features.add(_read_inline(value, self._known, self._settings))
            elif name.startswith("data-"):
                # Scripts often take all the data of an element that they know.
                if name in self._words or names:
                    self._add_setting(name, value)
            elif name not in _PROSE and name in self._words:
                self.features.add(f"[{name}={value}]" if value in self._words else f"[{name}]")
        key = attributes.get("name") or attributes.get("property") or attributes.get("id")
        if tag in ("meta", "input") and key and (key in self._words or key in self._ids):
            self._add_setting(f"{tag} {key}", attributes.get("content") or attributes.get("value") or "")

    def _add_setting(self, name: str, value: str) -> None:
        self._settings.add(Setting(name, value[:200], value in self._values))


def _read_inline(source: str, known: Vocabulary, settings: set[Setting]) -> str:
    """Returns the script's shape, its words without its values, and adds the values to `settings`."""
    tokens = _CODE.findall(source)
    words = sorted({word for _, word in tokens if word})
    shape = "script " + hashlib.blake2b(" ".join(words).encode(), digest_size=6).hexdigest()
    key, is_json = "", source.lstrip().startswith(("{", "["))
    keys = set(re.findall(r'("[\w-]+")\s*:', source)) if is_json or '":' in source else set()
    for literal, word in tokens:
        if literal in keys or (word and word not in ("true", "false", "null")):
            key = word or literal
        elif value := (literal.strip("\"'`") or word if literal or word else ""):
            is_named = bool(word) or value in known.values or value in keys
            settings.add(Setting(f"{shape} {key}", value[:200], is_named))
    return shape


def _matching_selectors(text: str, selectors: set[str]) -> Iterator[str]:
    if selectors:
        tree = tree_of(text)
        for selector in selectors:
            with suppress(SelectolaxError):
                if tree.css_matches(selector):
                    yield f"matches {selector}"


def _matching_phrases(text: str, phrases: set[str], named_elements: set[str]) -> Iterator[str]:
    """Those said by an element whose class or id the scripts know, or after an icon or other child."""
    sought = "|".join(re.escape(phrase) for phrase in phrases if len(phrase) > 1)
    names = {name[1:] for name in named_elements}
    for said in re.finditer(rf">\s*+({sought})\s*+<", text) if sought and names else ():
        start_tag = text[text.rfind("<", 0, said.start()) : said.start()]
        if start_tag.startswith("</") or not names.isdisjoint(_WORD.findall(start_tag)):
            yield f"says {said[1]}"


def _matching_patterns(text: str, patterns: set[str]) -> Iterator[str]:
    if patterns:
        shown = _INLINE_SCRIPT.sub("", text)
        yield from (f"holds {pattern}" for pattern in patterns if _holds(shown, pattern))


def _holds(text: str, javascript_pattern: str) -> bool:
    with suppress(re.error, RecursionError), warnings.catch_warnings(action="ignore"):
        return bool(re.search(re.sub(r"\(\?<(?![=!])", "(?P<", javascript_pattern), text, re.I | re.M))
    return False
