"""The `wget` command."""

import os
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

from typer import Context, Exit

from webkeep.cli.common import DEFAULT_ARCHIVE
from webkeep.cli.crawling import run_crawl
from webkeep.cli.export import warn_of_privacy, write_mirror
from webkeep.cli.output import say, warn
from webkeep.cli.seeds import parse_seeds, written_seeds
from webkeep.model.address import Address
from webkeep.model.errors import ArchiveError, UsageError

if TYPE_CHECKING:
    from webkeep.cli.wget_flags import WgetCall
    from webkeep.crawl.progress import Summary

_GENERIC, _FILE_ERROR, _NETWORK, _TLS, _LOGIN, _SERVER = 1, 3, 4, 5, 6, 8
_BY_REASON = {"untrusted certificate": _TLS, "no secure connection": _TLS, "401 Unauthorized": _LOGIN}


def wget(context: Context) -> None:
    """Crawl with wget's flags, and write both a mirror and an archive.

    Example: webkeep wget --mirror --page-requisites --convert-links http://example.org/
    """
    from webkeep.cli.wget_flags import flags_in_words, read_flags

    call = read_flags(context.args)
    if "help" in call.given:
        say(f"{context.get_help()}\n")
        say(textwrap.fill(f"It accepts these flags: {flags_in_words()}.", break_on_hyphens=False))
        return
    try:
        raise Exit(_run(call))
    except ArchiveError as error:
        warn(str(error))
        raise Exit(_FILE_ERROR) from None


def _run(call: "WgetCall") -> int:
    from webkeep import urls
    from webkeep.archive.archive import Archive
    from webkeep.archive.captures import Selection
    from webkeep.cli.wget_flags import settings_of
    from webkeep.curation.core import Curation
    from webkeep.curation.deposits import ExportSettings, export
    from webkeep.export.destination import new_file
    from webkeep.export.mirror import MirrorSettings
    from webkeep.export.snapshot import Snapshot
    from webkeep.restrictions.privacy import private_sources
    from webkeep.restrictions.readable import Readable

    files = list(map(Path, call.given.get("input-file", ())))
    seeds, has_bad_seeds = parse_seeds(written_seeds(call.urls, files, call.last("base") or ""))
    if not seeds:
        raise UsageError("Give a URL, as in: webkeep wget --mirror http://example.org/")
    prefix = Path(call.last("directory-prefix") or ".")
    is_quiet, settings = "quiet" in call.given, settings_of(call)
    archive = Address.of(os.environ.get("WEBKEEP_ARCHIVE") or prefix / DEFAULT_ARCHIVE)
    is_terse = is_quiet or "no-verbose" in call.given
    is_verbose = "verbose" in call.given and not is_terse
    summary = run_crawl(
        seeds, archive, settings, is_quiet=is_terse, is_silent=is_quiet, is_verbose=is_verbose
    )
    with Archive(archive) as opened:
        typed = (url for seed in reversed(seeds) for url in (seed.fallback, seed.url) if url)
        private, crawl = private_sources(opened), summary.report.crawl.name
        own = Readable(opened).without(lambda each: each.source in private and crawl not in private)
        found = (Snapshot(own).final(url) for url in typed)
        starts = {urls.host_of(each.url): each.url for each in found if each}
        if (name := call.last("warc-file")) and starts:
            with new_file(path := Path(f"{name}.warc.gz"), force=True) as file:
                report = export(
                    Curation(opened),
                    Selection(crawl=crawl),
                    file,
                    path,
                    ExportSettings("warc"),
                    warn,
                )
            warn_of_privacy(opened, path, report.private, report.held_back)
    for host, start in starts.items() if not settings.check_links else ():
        of_host = prefix / host.replace(":", "+" if os.name == "nt" else ":")
        is_shared = "no-host-directories" in call.given  # Each host's mirror then replaces the one before.
        mirror = MirrorSettings(start=start, force=True, crawl=crawl, keeps=list(starts.values()) * is_shared)
        write_mirror(archive, prefix if is_shared else of_host, mirror, is_quiet)
    return _status_of(summary) or _GENERIC * (has_bad_seeds or not summary.is_complete)


def _status_of(summary: "Summary") -> int:
    """wget's exit status: the lowest of the codes that apply."""
    reasons = [tally.reason for tally in summary.report.problems if tally.state in ("dead", "failed")]
    return min(map(_status_for, reasons), default=0)


def _status_for(reason: str) -> int:
    return _BY_REASON.get(reason, _SERVER if reason[0].isdigit() or "redirect" in reason else _NETWORK)
