"""Opens one page of a copy, does to it what the crawl did, and compares it with how it was at capture."""

from contextlib import suppress
from functools import partial
from typing import Any

from webkeep import urls
from webkeep.browser.input import Input
from webkeep.browser.page_session import OutOfBoundsError
from webkeep.browser.records import stored_graph
from webkeep.model.controls import Action
from webkeep.model.links import Kind
from webkeep.model.verification import PageCheck
from webkeep.policy.selection import is_blank
from webkeep.verify import likeness
from webkeep.verify.controls import repeat_steps
from webkeep.verify.copy import CopySession, CopySource, Part, View
from webkeep.verify.dead_links import links_of
from webkeep.verify.reader import Reader, Snapshot, thumbnail

_LEAST_SHOWN, _LEAST_OF_ITS_OWN = 0.5, 0.3
_LEAST_OF_UNRENDERED = 0.1
"""As it was sent, a page also holds what it hides."""
_ENOUGH_WORDS = 10
_MOST_NAMED = 5


async def check_page(reader: Reader, page: Snapshot, view: str = "", template: str = "") -> PageCheck:
    """`view` names another screen. `template` is the text of another page of its site."""
    check = PageCheck(page.url, page.capture.time, view)
    info = likeness.parsed_info(reader.made_of("pageinfo", page))
    expected, was_rendered = reader.text_of(page)
    graph = None if view else stored_graph(reader.archive, page.url, page.since, page.device)
    picture_then = b"" if view else reader.made_of("view", page)

    def lacking(source: CopySource) -> list[str]:
        reader.account_for(source.parts, so_far := PageCheck(page.url))
        return so_far.missing

    def on_link(source: CopySource, action: Action, link: str) -> None:
        """Where an app lacks a link's data, replay loads the link's page, and the reader misses nothing."""
        if (url := urls.normalize(link)) and url != page.capture.url and reader.snapshot(url, page.device):
            source.parts[:] = [
                part
                for part in source.parts
                if part.status or part.is_only_shown or part.request.trigger.action != action
            ]

    async def look(session: CopySession, source: CopySource) -> None:
        await session.open(page.url)
        if graph:
            await Input(session).clear_consent()
        with suppress(OutOfBoundsError):  # An endless page was endless at capture too.
            await session.scroll_and_linger()
        shown = await session.view()
        picture = await session.picture() if picture_then else None
        with suppress(OSError):  # Another tool's picture may be in any state.
            check.picture_likeness = likeness.picture_likeness(picture_then, picture) if picture else None
        if graph and not graph.follows_a_flow:
            session.rendering.title, session.rendering.text = shown.title, expected
            players = {part.request.url.partition("?")[0] for part in source.parts if part.is_our_player}
            check.failed_actions = await repeat_steps(
                session, page.url, graph, players, lambda: lacking(source), partial(on_link, source)
            )

        reader.account_for(source.parts, check)
        errors = session.rendering.errors
        is_mended = any(_failed_at_capture(part, info) for part in source.parts)
        # Another screen, or a part that has been patched in, runs code of whose errors nothing is known.
        check.new_errors, check.other_errors = likeness.new_errors(
            errors, {} if view or is_mended else info, bool(check.excused)
        )
        check.faults += [*_escapes(reader, shown), *await session.own_faults()]
        if not view:
            check.text_likeness = likeness.share_shown(expected, shown.text) if was_rendered else None
            check.faults += _dead_ends(reader, page, shown, info)
            fault = _as_stuck(shown, check) or _as_lacking(
                shown, expected, was_rendered and not is_mended, template
            )
            check.faults += [fault] if fault and not shown.redirects else []
        check.picture = thumbnail(picture)

    await reader.use(page, check, look)
    check.used += [f"urn:{kind}:{page.url}" for kind in ("text", "graph", "websockets")]
    return check


def _failed_at_capture(part: Part, info: dict[str, Any]) -> bool:
    """Whether a script or data has been patched in since, so that the page may rightly differ now."""
    then = info["urls"].get(part.request.url)
    has_failed = isinstance(then, dict) and then.get("status") not in range(1, 400)
    return has_failed and 0 < part.status < 400 and not part.is_only_shown


def _as_stuck(shown: View, check: PageCheck) -> str | None:
    """A blank or loading page is a fault even if it was so at capture too."""
    if likeness.only_waits(shown.text) and not shown.has_pictures:
        return f'it shows only "{shown.text.strip()}"'
    has_a_cause = check.missing or check.new_errors or check.other_errors
    return "it is blank" if has_a_cause and not (shown.text.strip() or shown.has_pictures) else None


def _as_lacking(shown: View, expected: str, was_rendered: bool, template: str) -> str | None:
    share, own = likeness.share_shown(expected, shown.text), likeness.own_text(expected, template)
    if not was_rendered:
        is_lacking = share < _LEAST_OF_UNRENDERED and likeness.words_of(expected).total() > _ENOUGH_WORDS
        return f"it shows {share:.0%} of its text" if is_lacking and not shown.has_pictures else None
    if line := likeness.trouble_in(shown.text, expected):
        return f'it shows "{line}" where it had other text at capture'
    # By their number, since a page may pick other words at random.
    count, own_count = (likeness.words_of(text).total() for text in (expected, own))
    own_shown = likeness.words_of(likeness.own_text(shown.text, template)).total()
    is_emptied = own_count >= _ENOUGH_WORDS and own_shown < _LEAST_OF_ITS_OWN * own_count
    if is_emptied or (count and share < _LEAST_SHOWN):
        return f"it shows {share:.0%} of the text that it had at capture"
    return None


def _escapes(reader: Reader, shown: View) -> list[str]:
    escaped = (url for url, _ in shown.escaped if url.partition(":")[0] in ("http", "https"))
    held = (capture for url in escaped if (capture := reader.archive.find(url)) and capture.status == 200)
    return [
        f"replay does not load {capture.url} from the archive, though it is there"
        for capture in held
        if not is_blank(capture.size, capture.media_type)
    ][:_MOST_NAMED]


def _dead_ends(reader: Reader, page: Snapshot, shown: View, info: dict[str, Any]) -> list[str]:
    dead = [link for link, _ in shown.links if reader.parts.is_dead_end(link)]
    if dead:  # The crawl met all that the page had at capture, so only a purge can have made it forget one.
        had = links_of(reader.archive, page.capture.url, Kind.PAGE)
        with suppress(LookupError, TypeError):
            had |= set(info["links"][Kind.PAGE])
        dead = [link for link in dead if urls.normalize(link) not in had]
    more = f" and to {len(dead) - 1:,} more" * (len(dead) > 1)
    return [f"it links to {dead[0]}{more}, which the crawl never saw"] if dead else []
