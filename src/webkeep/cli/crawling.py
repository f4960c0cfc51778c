"""Runs a crawl in a terminal, and says how it went."""

import gc
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from webkeep.cli.live import ProgressView
from webkeep.cli.output import command_line, print_json, say, warn
from webkeep.cli.signals import stopping_on_signals
from webkeep.model.address import Address
from webkeep.model.settings import Settings
from webkeep.model.units import format_duration, format_size

if TYPE_CHECKING:
    from webkeep.crawl.progress import Progress, Summary
    from webkeep.model.seed import Seed
    from webkeep.verify.dead_links import DeadLink


def run_crawl(
    seeds: "list[Seed]",
    archive: Address,
    settings: Settings,
    fresh: bool = False,
    is_quiet: bool = False,
    is_silent: bool = False,
    as_json: bool = False,
    mirror: Path | None = None,
    is_verbose: bool = False,
    collection: str | None = None,
    title: str = "",
) -> "Summary":
    """Returns the summary of its last round. Quiet means no progress, and silent no summary either."""
    from webkeep.api import Crawl
    from webkeep.crawl.parsing import keep_freed_memory
    from webkeep.crawl.progress import INTERRUPTED, STOPPED

    view = ProgressView(is_quiet)
    keep_freed_memory()
    gc.disable()  # Until the crawl has begun: what the imports make is never garbage.

    def on_progress(progress: "Progress") -> None:
        if not gc.isenabled():
            gc.freeze()
            gc.enable()
        view.progress(progress)

    job = Crawl(
        seeds,
        archive,
        settings,
        fresh=fresh,
        collection=collection,
        title=title,
        on_progress=on_progress,
        on_notice=view.notice,
        on_log=view.log if is_verbose else None,
    )
    rounds = job.rounds()
    with closing(view):
        while True:
            # A cluster's workers may take longer to wind down, and a second Ctrl-C leaves them to it.
            with stopping_on_signals(job.stop, is_bounded=not archive.is_database):
                latest = next(rounds, None)
            if latest is None:
                break
            summary = latest
            view.close()
            for complaint in summary.seed_errors:
                warn(complaint)
            has_time = summary.report.crawl.reason not in (STOPPED, INTERRUPTED)
            dead = _dead_links(summary, archive) if settings.check_links and has_time else None
            if as_json:
                _print_as_json(summary, dead)
            elif not is_silent:
                _print(summary, dead)
            if mirror and not has_time:
                warn(f"{mirror} was left as it is, since the crawl was stopped.")
            elif mirror and (summary.report.pages or summary.report.other_files):
                _write_mirror(archive, mirror, settings, summary, as_json)
            if not (as_json or is_silent or settings.every):
                _print_advice(summary, archive)
            sys.stdout.flush()
    return summary


def detach_crawl(
    seeds: "list[Seed]",
    archive: Address,
    settings: Settings,
    fresh: bool,
    as_json: bool,
    collection: str | None,
    title: str,
) -> None:
    from webkeep.api import Crawl

    name = Crawl(
        seeds, archive, settings, fresh=fresh, collection=collection, title=title, on_notice=warn
    ).detach()
    if as_json:
        print_json({"crawl": name})
    else:
        say(f"The workers have crawl {name}. Watch it with: {command_line(archive, 'status')}")


def _dead_links(summary: "Summary", archive: Address) -> "list[DeadLink]":
    from webkeep.archive.archive import Archive
    from webkeep.verify.dead_links import dead_links

    with Archive(archive) as opened:
        return dead_links(opened, summary.report.crawl)


def _write_mirror(
    archive: Address, folder: Path, settings: Settings, summary: "Summary", is_quiet: bool
) -> None:
    from webkeep.cli.export import write_mirror
    from webkeep.export.mirror import MirrorSettings

    device, crawl = "phone" if settings.mobile == "only" else None, summary.report.crawl
    write_mirror(
        archive, folder, MirrorSettings(device=device, crawl=crawl.name, keeps=crawl.seeds), is_quiet
    )


def _print_as_json(summary: "Summary", dead: "list[DeadLink] | None") -> None:
    from webkeep.cli.reports import report_as_json

    run = {"seconds": round(summary.progress.seconds, 3), "bytes_received": summary.progress.bytes_received}
    found: dict[str, object] = {
        "seed_errors": summary.seed_errors,
        "mobile": [each.as_json() for each in summary.mobile],
    }
    found["check"] = summary.check and {"is_broken": summary.check.is_broken, "verdict": summary.verdict}
    links = {} if dead is None else {"dead_links": [each._asdict() for each in dead]}
    print_json(report_as_json(summary.report) | run | found | links)


def _print(summary: "Summary", dead: "list[DeadLink] | None") -> None:
    from webkeep.cli.reports import print_findings, print_report

    report, progress = summary.report, summary.progress
    if _has_only_seed_errors(summary):
        return
    if summary.verdict:
        say(summary.verdict)
    if summary.check:
        print_findings(summary.check, most=3)
    for link in dead or ():
        say(f"{link.url}: {link.reason}" + "".join(f"\n    on {page}" for page in link.pages))
    effort = f"{format_duration(progress.seconds)}, with {format_size(progress.bytes_received)} downloaded"
    say(
        f"Finished in {effort}." if summary.is_complete else f"Stopped after {effort}: {report.crawl.reason}."
    )
    print_report(report, summary.mobile)


def _print_advice(summary: "Summary", archive: Address) -> None:
    from webkeep.cli.reports import print_next_steps

    if not summary.is_complete:
        say("The crawl is incomplete. Run the same command again to resume it.")
    if not _has_only_seed_errors(summary):
        print_next_steps(summary.report, archive)


def _has_only_seed_errors(summary: "Summary") -> bool:
    """Then the seeds' own lines have said it all."""
    report = summary.report
    return summary.is_complete and bool(summary.seed_errors) and not (report.pages or report.other_files)
