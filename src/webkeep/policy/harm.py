"""Which requests could change something on a site. When in doubt, a request is held back and reported."""

import json
import re
from collections.abc import Iterator, Sequence
from enum import Enum, StrEnum
from functools import lru_cache
from urllib.parse import parse_qsl, unquote

from webkeep import urls
from webkeep.policy import harm_words as words

MAX_JUDGED_BODY = 1 << 20


class Hazard(StrEnum):
    LOGS_OUT = "it would log out"
    DELETES = "it would delete something"
    ACTS = "it would act in the reader's name"
    HAS_TOKEN = "it carries an action token"
    CHANGES = "its method would change something"
    FORM = "it would submit a POST form"
    UNPROVEN_POST = "a POST with no sign that it only reads"


class Cause(Enum):
    """What made a page send a request."""

    LOADING = "loading"
    ACTION = "an automatic action"
    FLOW = "the user's own flow"


_HAZARDS = (
    (words.LOGGING_OUT, Hazard.LOGS_OUT),
    (words.DELETING, Hazard.DELETES),
    (words.ACTING, Hazard.ACTS),
)
_STATIC_FILE = re.compile(
    r"\.(?!php|aspx?|jsp|cgi|pl|do|action|cfm|ashx|json|s?html?)[a-z\d]{2,5}$", re.IGNORECASE
)
_IDENTIFIER = re.compile(r"\d+|[\da-f-]{16,}")
_GRAPHQL_ASIDES = re.compile(r'"""(?s:.*?)"""|"(?:[^"\\]|\\.)*+"|#.*|((?s:".*))')
"""Strings and comments. The group has all that follows a quote that is never closed."""
_MULTIPART_FIELD = re.compile(r'; name="([^"]*)"(?s:.*?)(?:\n\r?\n|\Z)([^\r\n]*)')


class Guard:
    """`allowed_links` and `allowed_posts` are the user's patterns for what may go out after all."""

    def __init__(self, allowed_links: Sequence[str] = (), allowed_posts: Sequence[str] = ()) -> None:
        self._allowed_links = list(map(re.compile, allowed_links))
        self._allowed_posts = list(map(re.compile, allowed_posts))

    def allows_link(self, url: str) -> bool:
        return any(pattern.search(url) for pattern in self._allowed_links)

    def of_link(self, url: str) -> Hazard | None:
        hazard = _of_url(url)
        return None if hazard is None or self.allows_link(url) else hazard

    def of_request(
        self, method: str, url: str, accept: str, content_type: str, body: bytes, cause: Cause
    ) -> Hazard | None:
        """For a request from the browser."""
        if cause is Cause.FLOW or method == "OPTIONS":
            return None
        if method not in ("GET", "HEAD", "POST"):
            return Hazard.CHANGES
        if method == "POST" and any(pattern.search(url) for pattern in self._allowed_posts):
            return None
        hazard = self.of_link(url)
        if cause is Cause.LOADING:  # A page needs its own parts, whatever they are called.
            is_part = accept.startswith(("image/", "text/css"))
            return hazard if hazard in (Hazard.LOGS_OUT, Hazard.DELETES) and not is_part else None
        if method != "POST":
            is_signed_media = hazard is Hazard.HAS_TOKEN and accept.startswith(
                ("image/", "text/css", "video/", "audio/")
            )
            return None if is_signed_media else hazard
        if accept.startswith("text/html,application/xhtml"):
            return Hazard.FORM
        if hazard and hazard is not Hazard.HAS_TOKEN:
            return hazard
        return None if _only_reads(url, content_type, body) else Hazard.UNPROVEN_POST


def of_label(label: str) -> Hazard | None:
    """Of a control that says what it does, and little else."""
    text = " ".join(_words(label))
    return next((hazard for verbs, hazard in _HAZARDS if len(text) < 30 and verbs.match(text)), None)


def names_a_file(url: str) -> bool:
    return _STATIC_FILE.search(url.partition("?")[0].partition("//")[2].partition("/")[2]) is not None


def _of_url(url: str) -> Hazard | None:
    address, _, query = url.partition("?")
    segments = urls.path_of(address).strip("/").split("/")
    if names_a_file(url):
        return None
    if query and (hazard := _of_query(query)):
        return hazard
    for index, segment in enumerate(segments):
        pair = "-".join(segments[index : index + 2]) if segment in ("cart", "basket") else segment
        if hazard := _of_name(pair):
            names_a_thing = bool(query) or any(
                map(_IDENTIFIER.fullmatch, segments[max(index - 1, 0) : index + 2 + (pair != segment)])
            )
            # Manuals have pages about deleting, and blogs have posts called "vote".
            is_prose = any(map(words.PROSE_FOLDER.fullmatch, segments[:index]))
            is_prose |= hazard is not Hazard.LOGS_OUT and (
                segment.endswith((".html", ".htm")) or index < len(segments) - 1
            )
            slug = segment.split("-")
            is_prose |= (
                hazard is Hazard.DELETES and len(slug) > 1 and not any(map(words.OBJECT.fullmatch, slug))
            )
            if names_a_thing or not (
                is_prose or (hazard is Hazard.ACTS and not words.PLAINLY_ACTING.search(pair))
            ):
                return hazard
    return None


def _of_query(query: str) -> Hazard | None:
    for name, value in parse_qsl(query, keep_blank_values=True):
        if hazard := _of_name(name) or (
            _of_name(value, most_words=4) if words.ACTION_FIELD.fullmatch(name) else None
        ):
            return hazard
        if value and words.ACTION_TOKEN.fullmatch(name):
            return Hazard.HAS_TOKEN
    return None


@lru_cache(maxsize=4096)
def _of_name(name: str, most_words: int = 2) -> Hazard | None:
    """Of a name that is a verb and at most its object, as in `deleteUser.php`."""
    if name[:1].isdigit():
        return None
    parts = _words(re.sub(r"\.\w+$|;.*", "", name))
    for verbs, hazard in _HAZARDS:
        for start in range(min(len(parts), most_words)):
            match = verbs.match(" ".join(parts[start:]))
            is_own_object = start == 0 or most_words > 2 or words.OBJECT.fullmatch(parts[0])
            if match and is_own_object and start + len(match.string[match.end() :].split()) < most_words:
                return hazard
    return None


def _only_reads(url: str, content_type: str, body: bytes) -> bool:
    if len(body) > MAX_JUDGED_BODY:
        return False
    text = body.decode(errors="replace")
    fields = [*parse_qsl(url.partition("?")[2], keep_blank_values=True), *_fields(text, content_type)]
    documents = [value for name, value in fields if name == "query" and "{" in value]
    if documents := documents or ([text] if "graphql" in content_type else []):
        return not any(
            re.search(r"(?:^|[}\s])(?:mutation|subscription)\b", _GRAPHQL_ASIDES.sub(r"\1", each))
            for each in documents
        )

    commands = [
        " ".join(_words(value)) for name, value in fields if words.ACTION_FIELD.fullmatch(name) and value
    ]
    path = " ".join(_words(urls.path_of(url)))
    names = [" ".join(_words(name)) for name, _ in fields]
    if any(map(words.CHANGING.search, (path, *commands))) or any(map(words.CHANGING_FIELD.fullmatch, names)):
        return False
    if any(
        words.DELETING.fullmatch(value.lower()) or words.ACTING.fullmatch(value.lower())
        for _, value in fields
    ):
        return False
    if commands:  # A command that we cannot read may be a verb in any language.
        return all(map(words.READING.search, commands))
    return any(map(words.READING_FIELD.fullmatch, names)) or bool(
        words.READING.search(" ".join(path.split()[-3:]))
    )


def _fields(text: str, content_type: str) -> Iterator[tuple[str, str]]:
    if "multipart" in content_type:
        yield from _MULTIPART_FIELD.findall(text)
    elif text.lstrip().startswith(("{", "[")):
        pairs: list[tuple[str, object]] = []
        try:
            json.loads(text, object_pairs_hook=pairs.extend)
        except (ValueError, RecursionError):
            return
        yield from ((name, value if isinstance(value, str) else "") for name, value in pairs)
    else:
        yield from parse_qsl(text, keep_blank_values=True)


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unquote(name[:300]))
    return re.findall(r"[^\W_]+", spaced.lower())
