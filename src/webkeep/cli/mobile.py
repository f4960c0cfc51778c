"""The `mobile` command."""

import io
import time
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from webkeep.cli.common import (
    DEFAULT_ARCHIVE,
    TIME,
    ArchivePath,
    AsJson,
    BrowserPath,
    CaFile,
    Proxy,
    Robots,
    Status,
    Timeout,
)
from webkeep.cli.output import print_csv, print_json, say, warn, write_output
from webkeep.cli.seeds import SeedFiles, parse_seeds, written_seeds
from webkeep.model.address import Address
from webkeep.model.errors import UsageError
from webkeep.model.settings import Settings, check_user_agent
from webkeep.model.units import count_of

if TYPE_CHECKING:
    from webkeep.mobile.job import Question
    from webkeep.model.verdict import Verdict

_PROGRESS_INTERVAL = 5
_MARKERS = ("vary", "alternate", "canonical", "amp_url")
_COLUMNS = ("url", "method", "mobile_url", "code", "reason", "evidence", *_MARKERS, "user_agent", "time")
_MANY: dict[str, Any] = {"rich_help_panel": "For many sites"}


def mobile(
    urls: Annotated[list[str] | None, Argument(metavar="URL", help="The pages to test.")] = None,
    archive: ArchivePath = DEFAULT_ARCHIVE,
    seeds: SeedFiles = None,
    user_agent: Annotated[
        str | None, Option(metavar="TEXT", help="The user agent to send as the phone.")
    ] = None,
    max_age: Annotated[
        float,
        Option(
            help="Reuse an earlier test of a site's phone version, if it is no older than this.",
            show_default="7d",
            **TIME,
        ),
    ] = Settings.mobile_max_age,
    screenshots: Annotated[
        bool | None,
        Option(help="Take a screenshot as a desktop and as a phone.", show_default="on, except in a survey"),
    ] = None,
    browser_path: BrowserPath = None,
    as_json: AsJson = False,
    sample: Annotated[
        int | None,
        Option(metavar="N", min=1, help="Test only this many of the URLs, chosen at random.", **_MANY),
    ] = None,
    sample_seed: Annotated[
        int, Option(metavar="N", help="Change this number to get a different random sample.", **_MANY)
    ] = 0,
    survey: Annotated[
        Path | None, Option(metavar="FILE", help="Write a page of charts, and a CSV beside it.", **_MANY)
    ] = None,
    heritrix: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            help="Write seed lists for Heritrix to this folder, or add them to its running job.",
            **_MANY,
        ),
    ] = None,
    robots: Robots = Settings.robots,
    timeout: Timeout = 15,
    proxy: Proxy = None,
    ca_file: CaFile = None,
) -> None:
    """Find out what kind of version a site has for phones: responsive, dynamic, separate or none.

    Example: webkeep mobile --seeds ranking.csv --sample 1000 --survey out.html
    """
    from webkeep.mobile.heritrix import write_for_heritrix
    from webkeep.mobile.job import Question
    from webkeep.mobile.survey import sample_of

    if survey and (survey.suffix.lower() == ".csv" or not survey.parent.is_dir() or survey.is_dir()):
        raise UsageError("--survey must name an HTML file, such as out.html, in a folder that exists.")
    if survey and survey.with_suffix(".csv").resolve() in [each.resolve() for each in seeds or ()]:
        raise UsageError(
            f"The survey's CSV would overwrite {survey.with_suffix('.csv')}. Give --survey another name."
        )
    written = written_seeds(urls, seeds)
    if not written:
        raise UsageError("There is nothing to test. Give a URL, or a file of them with --seeds.")
    sites, has_bad_seeds = parse_seeds(sample_of(written, sample, sample_seed) if sample else written)
    asking = (check_user_agent(user_agent), not survey if screenshots is None else screenshots, not survey)
    questions = list({seed.url: Question(seed, *asking) for seed in sites}.values())
    settings = Settings(
        mobile_max_age=max_age,
        browser_path=browser_path,
        retries=1,
        robots=robots,
        timeout=timeout,
        proxy=proxy,
        ca_file=ca_file,
    )
    verdicts = _probe(archive, settings, questions, as_json, is_listed=as_json or not survey)
    if survey:
        _write_survey(survey, verdicts)
    if heritrix:
        files = ", ".join(map(str, write_for_heritrix(heritrix, verdicts)))
        warn(f"Wrote {files or 'no seeds for phones'}")
    has_errors = has_bad_seeds or not all(each.method for each in verdicts)
    raise Exit(Status.FAILED if has_errors and not survey else Status.DONE)


def _probe(
    path: Address, settings: Settings, questions: "list[Question]", as_json: bool, is_listed: bool
) -> "list[Verdict]":
    """In the order of the questions, and printed as soon as those before them are."""
    from webkeep.archive.archive import Archive
    from webkeep.fetch import loop
    from webkeep.mobile.job import Prober

    found: dict[str, Verdict] = {}
    printed, due = 0, time.monotonic() + _PROGRESS_INTERVAL

    def tell(verdict: "Verdict") -> None:
        nonlocal printed, due
        found[verdict.url] = verdict
        while is_listed and printed < len(questions) and (ready := found.get(questions[printed].seed.url)):
            print_json(ready.as_json()) if as_json else _print(ready)
            printed += 1
        if time.monotonic() > due and not is_listed:
            due = time.monotonic() + _PROGRESS_INTERVAL
            warn(f"Probed {len(found):,} of {count_of(len(questions), 'site')}")

    async def probe_all(archive: Archive) -> None:
        prober = Prober(archive, settings, warn)
        try:
            await prober.answer_all(questions, tell)
        finally:
            await prober.close()

    with Archive(path, create=True) as archive, archive.folder.writing():
        archive.recover()
        try:
            loop.run(probe_all(archive))
        except KeyboardInterrupt:
            warn(f"Stopped after {count_of(len(found), 'site')}. Run the same command again to resume.")
            raise Exit(Status.INCOMPLETE) from None
    return [found[question.seed.url] for question in questions]


def _print(verdict: "Verdict") -> None:
    say(f"{verdict.method or 'error':10}  {verdict.url}\n{'':12}{verdict.evidence}")
    has = {"Vary: User-Agent": verdict.markers.vary, "rel=alternate": verdict.markers.alternate}
    has |= {
        "rel=canonical back": verdict.markers.canonical,
        f"AMP at {verdict.amp_url}": bool(verdict.amp_url),
    }
    if markers := [name for name, is_there in has.items() if is_there]:
        say(f"{'':12}markers: {', '.join(markers)}")


def _write_survey(path: Path, verdicts: "list[Verdict]") -> None:
    from webkeep.web.report import survey_page

    table = io.StringIO()
    print_csv(_COLUMNS, map(_survey_row, verdicts), table)
    write_output(path.with_suffix(".csv"), table.getvalue().encode())
    write_output(path, survey_page(verdicts).encode())
    counts = Counter(each.method or "error" for each in verdicts).most_common()
    found = ", ".join(f"{count:,} {method}" for method, count in counts)
    warn(f"{found}. Wrote {path} and {path.with_suffix('.csv')}")


def _survey_row(verdict: "Verdict") -> dict[str, Any]:
    row, why = verdict.as_json(), {"code": int(verdict.reason), "reason": verdict.reason.message}
    return {**row, **row["markers"], "method": row["method"] or "error", **why}
