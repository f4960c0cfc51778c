"""Draws a page's graph of states and actions."""

from dataclasses import dataclass, field
from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.responses import Response

from webkeep.browser.records import stored_graph
from webkeep.model.controls import Graph, Step
from webkeep.web.context import Call, route
from webkeep.web.render import page

_ROW, _INDENT, _MARGIN = 30, 26, 16
_DEEPEST_INDENT = 12


class Node(NamedTuple):
    """A step that led somewhere new or loaded something, below the one that led to its state."""

    number: int
    step: Step
    x: int
    y: int
    parent_x: int
    parent_y: int


@dataclass
class _Branch:
    step: Step | None
    children: "list[_Branch]" = field(default_factory=list)


def lay_out(graph: Graph) -> list[Node]:
    root = _Branch(None)
    reached = {0: root}
    for step in graph.steps:
        if step.loaded or step.held_back or step.target not in reached:
            branch = _Branch(step)
            reached.get(step.source, root).children.append(branch)
            reached.setdefault(step.target, branch)
    nodes: list[Node] = []
    waiting = [(child, 1, _MARGIN, _MARGIN) for child in reversed(root.children)]
    while waiting:
        branch, depth, parent_x, parent_y = waiting.pop()
        assert branch.step
        x, y = _MARGIN + min(depth, _DEEPEST_INDENT) * _INDENT, _MARGIN + (len(nodes) + 1) * _ROW
        nodes.append(Node(len(nodes) + 1, branch.step, x, y, parent_x, parent_y))
        # A chain goes straight down, or a hundred clicks on "more" would run off the page.
        waiting += [(child, depth + (len(branch.children) > 1), x, y) for child in reversed(branch.children)]
    return nodes


def _graph(call: Call) -> Response:
    url = call.query.get("url", "")
    graph = stored_graph(call.archive, url)
    if graph is None:
        raise HTTPException(404, "That page's controls were not tried.")
    nodes = lay_out(graph)
    height = (len(nodes) + 1) * _ROW
    return page(call, "graph.html", url=url, graph=graph, nodes=nodes, margin=_MARGIN, height=height)


ROUTES = [route("/graph", _graph)]
