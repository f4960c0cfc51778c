"""The `review` and `watch` commands."""

import time
from typing import Annotated, Any

from typer import Argument, Option

from webkeep.cli.common import DEFAULT_ARCHIVE, ArchivePath, AsJson, By, Note
from webkeep.cli.output import print_json, say
from webkeep.model import clock
from webkeep.model.units import count_of

Which = Annotated[
    str | None,
    Argument(
        metavar="CRAWL", help="The crawl's name, as shown by 'webkeep status'.", show_default="the latest"
    ),
]
_MOST_COMPLAINTS = 5


def _page(text: str) -> Any:
    return Option(metavar="URL", help=text)


def review(
    crawl: Which = None,
    archive: ArchivePath = DEFAULT_ARCHIVE,
    approve: Annotated[list[str] | None, _page("Approve this page.")] = None,
    reject: Annotated[
        list[str] | None, _page("Reject this page, with a --note. It stays in the archive.")
    ] = None,
    sign_off: Annotated[
        bool, Option("--sign-off", help="Sign off the whole crawl as reviewed. Give your name with --by.")
    ] = False,
    reopen: Annotated[bool, Option("--reopen", help="Undo the sign-off.")] = False,
    note: Note = "",
    by: By = "",
    limit: Annotated[int, Option(metavar="N", min=0, max=10**9, help="Print at most this many.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List a crawl's pages, the worst first. Approve or reject them, or sign off the crawl.

    Example: webkeep review --reject https://example.org/map --note 'The map is blank'
    """
    from webkeep.curation import as_json as json_of
    from webkeep.library import Library

    with Library(archive) as library:
        found = library.review(crawl)
        decided = [found.reopen(by, note)] if reopen else []
        decided += [found.approve(url, by, note) for url in approve or ()]
        decided += [found.reject(url, by, note) for url in reject or ()]
        decided += [found.sign_off(by, note)] if sign_off else []
        pages, verdict = found.pages(limit), found.verdict
    if as_json:
        print_json(json_of.review(found, pages))
        return
    if not decided:
        say(f"Crawl {found.source} has {count_of(found.total, 'page')}. {verdict.text}.")
        for page in pages:
            state = "broken" if page.complaints else "no fault found" if page.checks else "not checked"
            say(f"{page.url}: {state}" + (f", {page.decision.outcome}" if page.decision else ""))
            for complaint in page.complaints[:_MOST_COMPLAINTS]:
                say(f"    {complaint}")
    for each in decided or found.history[::-1]:
        about = (f" by {each.by}" if each.by else "") + (f": {each.note}" if each.note else "")
        say(f"{clock.iso(each.time)[:19]} {each.outcome.capitalize()} {each.page or found.source}{about}")


def watch(crawl: Which = None, archive: ArchivePath = DEFAULT_ARCHIVE, as_json: AsJson = False) -> None:
    """Show what a crawl is doing now: its open pages, its queue, its latest URLs and any delays.

    Example: webkeep watch
    """
    from webkeep.curation import as_json as json_of
    from webkeep.library import Library

    with Library(archive) as library:
        found = library.watch(crawl)
    if as_json:
        print_json(json_of.watch(found))
        return
    parts = {
        "Waiting": found.waits,
        "In the browser": [
            f"{url}, for {time.time() - since / clock.SECOND:.0f} s" for url, since in found.tabs
        ],
        "Next": found.queue,
        "Last": [f"{line.status or line.state} {line.url}" for line in found.log],
    }
    for heading, lines in parts.items():
        for line in [f"{heading}:", *(f"  {each}" for each in lines)] if lines else ():
            say(line)
