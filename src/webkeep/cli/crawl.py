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
from webkeep.cli.crawling import detach_crawl, run_crawl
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


_scope, _manners, _network = _panel("What to fetch"), _panel("Politeness"), _panel("Network")
_limits = _panel("Limits on one run (the same command resumes)")
_acting, _signing = _panel("Trying buttons, menus and forms"), _panel("Signing in")
_again, _phones, _cluster = _panel("Crawling again"), _panel("Phones"), _panel("Many machines")
_N = {"metavar": "N"}


def crawl(
    urls: Annotated[
        list[str] | None,
        Argument(metavar="URL", help="The seeds, which are the URLs at which the crawl starts."),
    ] = None,
    archive: ArchivePath = DEFAULT_ARCHIVE,
    seeds: SeedFiles = None,
    config: Annotated[
        Path | None,
        Option(metavar="FILE", help="Read options from this TOML file.", is_eager=True, callback=load_config),
    ] = None,
    fresh: Annotated[
        bool, Option("--fresh", help="Start a new crawl instead of resuming an unfinished one.")
    ] = False,
    collection: Annotated[
        str | None, Option(metavar="NAME", help="Put the crawl into this collection.")
    ] = None,
    title: Annotated[
        str, Option("--name", metavar="TEXT", help="A name for the crawl.", show_default=False)
    ] = "",
    mirror: Annotated[
        Path | None,
        Option(metavar="DIR", help="After the crawl, export a mirror of plain files to this folder."),
    ] = None,
    check_links: Annotated[
        bool, Option("--check-links", help="Test links to other sites too, and list each dead one.")
    ] = False,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Show no progress.")] = False,
    verbose: Annotated[bool, Option("--verbose", "-v", help="Show the crawl log as it grows.")] = False,
    as_json: AsJson = False,
    scope: Annotated[
        ScopeName,
        _scope(
            "How far to follow links. prefix means the seed's folder and everything below it.",
            case_sensitive=False,
        ),
    ] = Settings.scope,
    depth: Annotated[int | None, _scope("Go at most this many links away from a seed.", **_N)] = None,
    include: Annotated[
        list[str] | None, _scope("Follow only links to pages whose URL matches.", metavar="REGEX")
    ] = None,
    exclude: Annotated[
        list[str] | None, _scope("Skip every page or file whose URL matches.", metavar="REGEX")
    ] = None,
    filters: Annotated[
        list[str] | None,
        _scope(
            "Skip (-) or accept (+) URLs as HTTrack does, such as '-*.gif +*.example.org/*'.",
            "--filter",
            metavar="RULES",
        ),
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
        bool, _scope("Do not fetch images, scripts or other files from other hosts.", "--exclude-related")
    ] = False,
    sitemaps: Annotated[bool, _scope("Find pages through sitemaps too.")] = Settings.sitemaps,
    renditions: Annotated[
        Renditions, _scope("Save a streamed video in its best quality only, or in all.", case_sensitive=False)
    ] = Settings.renditions,
    max_tiles: Annotated[
        int, _scope("Fetch at most this many map tiles for one page.", **_N)
    ] = Settings.max_tiles,
    browser: Annotated[
        BrowserMode,
        _scope(
            "Which pages to open in a browser. auto: those with scripts. sample: only some of those.",
            case_sensitive=False,
        ),
    ] = Settings.browser,
    browser_path: BrowserPath = None,
    check: Annotated[
        bool, _scope("End with a short check of the copy, and fetch any files that it lacks.")
    ] = Settings.check,
    mobile: Annotated[
        MobileMode,
        _phones(
            "When to crawl as a phone. auto does so if the site sends phones different pages.",
            case_sensitive=False,
        ),
    ] = Settings.mobile,
    mobile_user_agent: Annotated[
        str | None, _phones("The user agent to send when crawling as a phone.", metavar="TEXT")
    ] = None,
    mobile_max_age: Annotated[
        float,
        _phones(
            "Reuse an earlier test of a site's phone version, if it is no older than this.",
            show_default="7d",
            **TIME,
        ),
    ] = Settings.mobile_max_age,
    due: Annotated[
        bool, _again("Fetch only the URLs that have probably changed since their last capture.", "--due")
    ] = False,
    every: Annotated[
        float | None, _again("Repeat a --due crawl at this interval, such as 1d, until you stop it.", **TIME)
    ] = None,
    reuse: Annotated[bool, _again("Do not download or render unchanged pages again.")] = Settings.reuse,
    explore: Annotated[
        ExploreMode | None,
        _acting(
            "How thoroughly to try each page's buttons, menus and forms.",
            case_sensitive=False,
            show_default="normal, or off when signed in",
        ),
    ] = None,
    allow_post: Annotated[
        list[str] | None, _acting("Let pages send POST requests to URLs that match.", metavar="REGEX")
    ] = None,
    allow_link: Annotated[
        list[str] | None,
        _acting(
            "Follow links that match, even if they look as if they would change the site.", metavar="REGEX"
        ),
    ] = None,
    flows: Annotated[
        list[Path] | None,
        _acting(
            "First play the steps in a Chrome Recorder .json, Selenium .side or Python file.",
            "--flow",
            metavar="FILE",
        ),
    ] = None,
    flow_on: Annotated[
        list[str] | None,
        _acting("Play the flow on pages whose URL matches, instead of on the seeds.", metavar="REGEX"),
    ] = None,
    login: Annotated[
        str | None, _signing("Use a session that 'webkeep login' saved.", metavar="NAME")
    ] = None,
    cookies: Annotated[
        Path | None, _signing("Use the cookies in a cookies.txt file from your browser.", metavar="FILE")
    ] = None,
    user: Annotated[
        str | None,
        _signing("Sign in with HTTP Basic authentication.", metavar="NAME:PASSWORD", envvar="WEBKEEP_USER"),
    ] = None,
    robots: Robots = Settings.robots,
    connections: Annotated[
        int, _manners("Send a host at most this many requests at once.", "--connections", "-c", **_N)
    ] = Settings.connections,
    max_rate: Annotated[
        float, _manners("Send a host at most this many requests a second. 0 means no limit.", **_N)
    ] = Settings.max_rate,
    delay: Annotated[
        float, _manners("A pause between requests to a host, such as 0.5s.", **TIME)
    ] = Settings.delay,
    limit_rate: Annotated[
        int | None, _manners("Download at most this much a second in total, such as 500kB.", **SIZE)
    ] = None,
    user_agent: Annotated[str, _network("The user agent to send.", metavar="TEXT")] = Settings.user_agent,
    headers: Annotated[
        list[str] | None,
        _network(
            "Send this header, written as 'Name: value', to the seeds' hosts.",
            "--header",
            "-H",
            metavar="TEXT",
        ),
    ] = None,
    proxy: Proxy = None,
    ca_file: CaFile = None,
    timeout: Timeout = Settings.timeout,
    retries: Annotated[
        int, _network("How many times to retry after a temporary error.", **_N)
    ] = Settings.retries,
    retry_wait: Annotated[
        float, _network("Seconds to wait before the first retry. The wait doubles each time.", **TIME)
    ] = Settings.retry_wait,
    max_pages: Annotated[int | None, _limits("Stop after this many pages.", **_N)] = None,
    max_time: Annotated[float | None, _limits("Stop after this long, such as 90s or 2h.", **TIME)] = None,
    max_size: Annotated[int | None, _limits("Stop after downloading this much.", **SIZE)] = None,
    max_host_pages: Annotated[
        int, _limits("Fetch at most this many pages from one host.", **_N)
    ] = Settings.max_host_pages,
    max_host_time: Annotated[
        float, _limits("Spend at most this long on one host.", show_default="7d", **TIME)
    ] = Settings.max_host_time,
    warc_size: Annotated[
        int, Option(help="Start a new WARC file at this size.", show_default="1GB", **SIZE)
    ] = Settings.warc_size,
    divide: Annotated[
        Division,
        _cluster(
            "Share the work among workers by host, by range of URLs, or by single URLs.", case_sensitive=False
        ),
    ] = Settings.divide,
    detach: Annotated[
        bool, _cluster("Hand the crawl to the workers, and do not wait for it to end.", "--detach")
    ] = False,
    insecure: Annotated[
        bool, _network("Accept any HTTPS certificate, even an expired or untrusted one.", "--insecure")
    ] = False,
    allow_private: AllowPrivate = False,
    keep_secrets: Annotated[
        bool,
        _signing("Store cookies, passwords and tokens as they are, without masking them.", "--keep-secrets"),
    ] = False,
) -> None:
    """Archive sites by following their links. Run the command again to resume, or to add a new snapshot.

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
        detach_crawl(good_seeds, archive, settings, fresh, as_json, collection, title)
        raise Exit(Status.FAILED if has_bad_seeds else Status.DONE)
    if mirror:
        from webkeep.export.mirror import check_destination

        check_destination(mirror, archive, force=False)
    summary = run_crawl(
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
