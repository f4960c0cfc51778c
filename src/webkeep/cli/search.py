"""The `search` command."""

from typing import Annotated

from typer import Argument, Option

from webkeep.cli.common import DEFAULT_ARCHIVE, ArchivePath, AsJson
from webkeep.cli.filters import BySite
from webkeep.cli.live import follow
from webkeep.cli.output import print_json, print_marked, say, warn
from webkeep.model import clock


def search(
    words: Annotated[
        list[str],
        Argument(
            metavar="WORDS", help='Words, "a phrase" or a prefix*. To rule out a word, end with: -- -word.'
        ),
    ],
    archive: ArchivePath = DEFAULT_ARCHIVE,
    site: BySite = None,
    limit: Annotated[int, Option(metavar="N", min=1, max=10**6, help="Print at most this many.")] = 20,
    everything: Annotated[
        bool, Option("--all", help="Also list frames, widgets and duplicate pages.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Search the text of the archived pages.

    Example: webkeep search tide tables
    """
    from webkeep.archive.archive import Archive
    from webkeep.archive.metadata.visits import Visits
    from webkeep.archive.views.pages import Pages
    from webkeep.archive.views.search import TextIndex
    from webkeep.model.seed import Seed
    from webkeep.restrictions.readable import readable

    with Archive(archive) as opened:
        index = TextIndex(opened)
        follow(index.updates(), "Indexing the text of new captures")
        follow((pages := Pages(opened)).updates(), "Listing the pages")
        folding, shown = None if everything else pages, readable(opened)
        hits = index.search(
            " ".join(words),
            site and Seed.parse(site).url,
            limit,
            0,
            folding,
            None if shown.is_whole else shown,
        )
        (visits := Visits(opened)).update()
        pinned = visits.pinned()
    for hit in hits:
        if as_json:
            print_json(hit._asdict() | {"time": clock.iso(hit.time), "snippet": "".join(hit.snippet)})
        else:
            marks = " (answer to a form)" * hit.is_posted + " (pinned)" * (hit.url in pinned)
            say(f"{hit.title or hit.url}{marks}\n  {hit.url}  {clock.to_datetime(hit.time):%Y-%m-%d}")
            print_marked(["  " + hit.snippet[0], *hit.snippet[1:]])
            say()
    if not hits:
        warn("No archived page contains all of those words.")
