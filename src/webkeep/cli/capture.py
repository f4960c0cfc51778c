"""The `crawl` command."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from webkeep.cli.common import (
    DEFAULT_ARCHIVE,
    SIZE,
    TIME,
    AllowPrivate,
    ArchivePath,
    AsJson,
    BrowserPath,
    CaFile,
    Proxy,
    Robots,
    Status,
    Timeout,
)
from webkeep.cli.config import load_config
from webkeep.cli.crawling import conduct, hand_over
from webkeep.cli.seeds import SeedFiles, parse_seeds, written_seeds
from webkeep.model.errors import UsageError
from webkeep.model.settings import (
    BrowserMode,
    Division,
    ExploreMode,
    MobileMode,
    Renditions,
    ScopeName,
    Settings,
)


def _panel(title: str) -> Callable[..., Any]:
    def option(text: str, *names: str, **more: Any) -> Any:
        return Option(*names, help=text, rich_help_panel=title, **more)

    return option


_scope, _manners, _network = _panel("What to fetch"), _panel("Manners"), _panel("Network")
_limits = _panel("Limits on one run (the same command resumes)")
_acting, _signing = _panel("Working a page's controls"), _panel("Signing in")
_again, _phones, _cluster = _panel("Crawling again"), _panel("Phones"), _panel("Many machines")
_N = {"metavar": "N"}


def crawl(
    urls: Annotated[list[str] | None, Argument(metavar="URL", help="Where to start.")] = None,
    archive: ArchivePath = DEFAULT_ARCHIVE,
    seeds: SeedFiles = None,
    config: Annotated[
        Path | None,
        Option(metavar="FILE", help="A TOML file of options.", is_eager=True, callback=load_config),
    ] = None,
    fresh: Annotated[bool, Option("--fresh", help="Start anew, even if this crawl is unfinished.")] = False,
    collection: Annotated[
        str | None, Option(metavar="NAME", help="The collection that it belongs to.")
    ] = None,
    title: Annotated[
        str, Option("--name", metavar="TEXT", help="A name for the crawl.", show_default=False)
    ] = "",
    mirror: Annotated[
        Path | None, Option(metavar="DIR", help="Export a static mirror there afterwards.")
    ] = None,
    check_links: Annotated[
        bool, Option("--check-links", help="Test links to other sites too, and list each dead one.")
    ] = False,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Show no progress.")] = False,
    verbose: Annotated[bool, Option("--verbose", "-v", help="Show the crawl log as it grows.")] = False,
    as_json: AsJson = False,
    scope: Annotated[
        ScopeName, _scope("Which pages. prefix is the seed's folder and below.", case_sensitive=False)
    ] = Settings.scope,
    depth: Annotated[int | None, _scope("Follow at most this many links from a seed.", **_N)] = None,
    include: Annotated[list[str] | None, _scope("Follow only pages that match.", metavar="REGEX")] = None,
    exclude: Annotated[list[str] | None, _scope("Fetch nothing that matches.", metavar="REGEX")] = None,
    filters: Annotated[
        list[str] | None,
        _scope("HTTrack's filters, such as '-*.gif +*.example.org/*'.", "--filter", metavar="RULES"),
    ] = None,
    block_lists: Annotated[
        list[Path] | None,
        _scope(
            "Leave out the adverts that an Adblock list or a hosts file names.",
            "--block-list",
            metavar="FILE",
        ),
    ] = None,
    exclude_related: Annotated[
        bool, _scope("Fetch no requisites from other hosts.", "--exclude-related")
    ] = False,
    sitemaps: Annotated[bool, _scope("Find pages through sitemaps too.")] = Settings.sitemaps,
    renditions: Annotated[
        Renditions, _scope("Which qualities of a streamed video.", case_sensitive=False)
    ] = Settings.renditions,
    max_tiles: Annotated[
        int, _scope("The most tiles to fetch around the maps of one page.", **_N)
    ] = Settings.max_tiles,
    browser: Annotated[
        BrowserMode,
        _scope(
            "When to run a page's scripts. sample opens only the pages that look new.", case_sensitive=False
        ),
    ] = Settings.browser,
    browser_path: BrowserPath = None,
    check: Annotated[bool, _scope("End by checking that the copy works, and patch it.")] = Settings.check,
    mobile: Annotated[
        MobileMode,
        _phones("When to crawl as a phone. auto finds out where that matters.", case_sensitive=False),
    ] = Settings.mobile,
    mobile_user_agent: Annotated[str | None, _phones("The phone's user agent.", metavar="TEXT")] = None,
    mobile_max_age: Annotated[
        float, _phones("Reuse a finding that is no older.", show_default="7d", **TIME)
    ] = Settings.mobile_max_age,
    due: Annotated[bool, _again("Fetch only what is due, by all that is known of it.", "--due")] = False,
    every: Annotated[float | None, _again("Keep doing that, at this interval, such as 1d.", **TIME)] = None,
    reuse: Annotated[bool, _again("Trust a 304, and render only what has changed.")] = Settings.reuse,
    explore: Annotated[
        ExploreMode | None,
        _acting("How far to go.", case_sensitive=False, show_default="normal, or off when signed in"),
    ] = None,
    allow_post: Annotated[
        list[str] | None, _acting("Let pages POST to URLs that match.", metavar="REGEX")
    ] = None,
    allow_link: Annotated[
        list[str] | None, _acting("Follow links that match, though they look harmful.", metavar="REGEX")
    ] = None,
    flows: Annotated[
        list[Path] | None,
        _acting("Play a Recorder .json, a .side or a .py file first.", "--flow", metavar="FILE"),
    ] = None,
    flow_on: Annotated[
        list[str] | None, _acting("Play it on pages that match, not on the seeds.", metavar="REGEX")
    ] = None,
    login: Annotated[str | None, _signing("A session saved by 'webkeep login'.", metavar="NAME")] = None,
    cookies: Annotated[Path | None, _signing("A cookies.txt from a browser.", metavar="FILE")] = None,
    user: Annotated[
        str | None, _signing("For HTTP Basic.", metavar="NAME:PASSWORD", envvar="WEBKEEP_USER")
    ] = None,
    robots: Robots = Settings.robots,
    connections: Annotated[
        int, _manners("The most requests at once to a host.", "--connections", "-c", **_N)
    ] = Settings.connections,
    max_rate: Annotated[
        float, _manners("Requests a second to a host. 0 lifts it.", **_N)
    ] = Settings.max_rate,
    delay: Annotated[
        float, _manners("A pause between requests to a host, such as 0.5s.", **TIME)
    ] = Settings.delay,
    limit_rate: Annotated[int | None, _manners("Bytes a second in all, such as 500kB.", **SIZE)] = None,
    user_agent: Annotated[str, _network("The user agent to send.", metavar="TEXT")] = Settings.user_agent,
    headers: Annotated[
        list[str] | None, _network("'Name: value', for the seeds' hosts.", "--header", "-H", metavar="TEXT")
    ] = None,
    proxy: Proxy = None,
    ca_file: CaFile = None,
    timeout: Timeout = Settings.timeout,
    retries: Annotated[int, _network("Further tries after a passing fault.", **_N)] = Settings.retries,
    retry_wait: Annotated[
        float, _network("Seconds before the first of them. The wait then doubles.", **TIME)
    ] = Settings.retry_wait,
    max_pages: Annotated[int | None, _limits("Stop after this many pages.", **_N)] = None,
    max_time: Annotated[float | None, _limits("Stop after this long, such as 90s or 2h.", **TIME)] = None,
    max_size: Annotated[int | None, _limits("Stop after downloading this much.", **SIZE)] = None,
    max_host_pages: Annotated[int, _limits("The most pages from one host.", **_N)] = Settings.max_host_pages,
    max_host_time: Annotated[
        float, _limits("The longest time on one host.", show_default="7d", **TIME)
    ] = Settings.max_host_time,
    warc_size: Annotated[
        int, Option(help="Start a new WARC file at this size.", show_default="1GB", **SIZE)
    ] = Settings.warc_size,
    divide: Annotated[
        Division, _cluster("What one worker takes at a time.", case_sensitive=False)
    ] = Settings.divide,
    detach: Annotated[bool, _cluster("Hand it to the workers, and do not wait.", "--detach")] = False,
    insecure: Annotated[bool, _network("Accept any certificate.", "--insecure")] = False,
    allow_private: AllowPrivate = False,
    keep_secrets: Annotated[
        bool, _signing("Store cookies and credentials unmasked.", "--keep-secrets")
    ] = False,
) -> None:
    """Archive sites. Run it again to resume, or to add a new snapshot.

    Example: webkeep crawl https://docs.python.org/3/ -a python-docs
    """
    given = locals()
    names = [field.name for field in dataclasses.fields(Settings)]
    settings = Settings(**{name: given[name] for name in names if given[name] is not None})
    good_seeds, has_bad_seeds = parse_seeds(written_seeds(urls, seeds))
    if detach:
        if mirror or check_links:
            raise UsageError("--mirror and --check-links report when the crawl ends. Leave out --detach.")
        if verbose:
            raise UsageError("--detach does not wait for the log. Follow it with 'webkeep log --follow'.")
        hand_over(good_seeds, archive, settings, fresh, as_json, collection, title)
        raise Exit(Status.FAILED if has_bad_seeds else Status.DONE)
    if mirror:
        from webkeep.export.mirror import check_destination

        check_destination(mirror, archive, force=False)
    summary = conduct(
        good_seeds,
        archive,
        settings,
        fresh,
        quiet,
        as_json=as_json,
        mirror=mirror,
        is_verbose=verbose,
        collection=collection,
        title=title,
    )
    if not summary.is_complete:
        raise Exit(Status.INCOMPLETE)
    has_dead_links = check_links and any(
        tally.state in ("dead", "failed") for tally in summary.report.problems
    )
    raise Exit(Status.FAILED if has_bad_seeds or summary.seed_errors or has_dead_links else Status.DONE)
