"""The `stop` command."""

from typing import Annotated

from typer import Argument

from webkeep.cli.common import DEFAULT_ARCHIVE, ArchivePath
from webkeep.cli.output import say
from webkeep.model.errors import UsageError


def stop(
    crawl: Annotated[
        str | None,
        Argument(metavar="NAME", help="The crawl's name. You need it only if several are running."),
    ] = None,
    archive: ArchivePath = DEFAULT_ARCHIVE,
) -> None:
    """Stop a running or repeating crawl. To resume it, run its command again.

    Example: webkeep stop -a postgresql://webkeep@db.example.org/web
    """
    from webkeep.archive.archive import Archive
    from webkeep.status import request_stop, stoppable_crawls

    with Archive(archive) as opened:
        chosen = [each for each in stoppable_crawls(opened) if crawl in (None, each.name)]
        if len(chosen) > 1:
            names = ", ".join(each.name for each in chosen)
            raise UsageError(f"Several crawls are running. Name one: {names}")
        if crawl and not chosen:
            raise UsageError(f"No crawl named '{crawl}' is running. See 'webkeep status'.")
        for each in chosen:
            request_stop(opened, each)
        say(f"Crawl {chosen[0].name} is stopping." if chosen else "No crawl is running.")
