"""What came of rendering one page in a tab."""

import json
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from webkeep.archive.secrets.scrubbing import scrubbed_conversation
from webkeep.model.controls import Control, Graph
from webkeep.model.conversations import Conversation
from webkeep.model.cookies import Cookie
from webkeep.model.links import Search
from webkeep.policy.masking import Secrets


class Resource(NamedTuple):
    type: str
    """As the browser names it: `script`, `image`, `fetch` and so on."""
    status: int
    """0 if there was no response."""
    media_type: str = ""


@dataclass
class Rendering:
    """Filled as the page goes, so that it keeps what arrived if the page hangs."""

    url: str
    time: int
    device: str | None = None
    title: str = ""
    text: str = ""
    screenshot: bytes | None = None
    markup: list[tuple[str, str]] = field(default_factory=list)
    """Pieces of the frames' documents and shadow roots, each with its base URL."""
    dom: str = ""
    """The main document as it stood after loading and scrolling."""
    conversations: list[Conversation] = field(default_factory=list)
    asks_of_screen: set[str] = field(default_factory=set)
    """What its scripts wanted to know: `window`, `layout` or `scheme`."""
    routes: set[str] = field(default_factory=set)
    """URLs whose fragments are pages of their own."""
    destinations: set[str] = field(default_factory=set)
    """Other places that it tried to go to or to open."""
    searches: list[Search] = field(default_factory=list)
    """Links that typing a word has brought, and that carry it."""
    history: set[str] = field(default_factory=set)
    """The addresses that it gave itself without loading them."""
    redirect: str | None = None
    reloads: bool = False
    resources: dict[str, Resource] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    selectors: set[str] = field(default_factory=set)
    names: set[str] = field(default_factory=set)
    patterns: set[str] = field(default_factory=set)
    """With the two above, what its scripts looked for: in the document, in attributes, and in its text."""
    problem: str | None = None
    """Why it may have had more to show."""
    cookies: set[Cookie] = field(default_factory=set)
    """Those that it set."""
    graph: Graph | None = None
    controls: list[Control] = field(default_factory=list)
    posted_forms: set[str] = field(default_factory=set)
    """Where it tried to submit a POST form."""
    has_signed_in: bool = False
    """Whether a flow typed a password."""
    is_brief: bool = False
    """Whether it was only loaded and scrolled, since it asked for nothing new and had no control to try."""
    withholds_consent: bool = False
    """Whether it could have accepted cookies, and did not."""
    failure_picture: bytes | None = None
    """Of the step at which a flow failed."""

    def add(self, other: "Rendering") -> None:
        """Takes in the references that another rendering of the same page has found."""
        self.markup += other.markup
        self.routes |= other.routes
        self.destinations |= other.destinations
        self.resources = other.resources | self.resources
        self.problem = self.problem or other.problem
        known = {each.url for each in self.conversations}
        self.conversations += [each for each in other.conversations if each.url not in known]

    def masked(self, secrets: Secrets) -> "Rendering":
        """A copy without credentials. A page gets some answers unmasked, and may show what they hold."""

        def text(said: str) -> str:
            return secrets.out_of_text(said.encode()).decode(errors="replace")

        url, graph = secrets.out_of_url, self.graph
        return replace(
            self,
            title=text(self.title),
            text=text(self.text),
            dom=text(self.dom),
            conversations=[scrubbed_conversation(each, secrets) for each in self.conversations],
            markup=[(url(base), text(markup)) for base, markup in self.markup],
            routes=set(map(url, self.routes)),
            destinations=set(map(url, self.destinations)),
            searches=[each._replace(url=url(each.url)) for each in self.searches],
            history=set(map(url, self.history)),
            posted_forms=set(map(url, self.posted_forms)),
            redirect=self.redirect and url(self.redirect),
            resources={url(each): resource for each, resource in self.resources.items()},
            errors=list(map(text, self.errors)),
            graph=graph
            and Graph.from_json(json.loads(secrets.out_of_head(json.dumps(graph.as_json()).encode()))),
        )
