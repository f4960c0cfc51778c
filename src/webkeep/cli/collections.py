"""The `collection` and `sites` commands."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option, Typer

from webkeep.cli.common import DEFAULT_ARCHIVE, TIME, ArchivePath, AsJson, By, Status
from webkeep.cli.output import command_line, print_json, print_table, say, warn
from webkeep.cli.seeds import SeedFiles, written_seeds
from webkeep.model import clock
from webkeep.model.errors import UsageError
from webkeep.model.units import count_of, format_duration, format_size, parse_duration, parse_size

if TYPE_CHECKING:
    from webkeep.library import Library

app = Typer(
    help="Group crawls into collections, and schedule or publish them."
    "\n\nExample: webkeep collection create 'Town council'"
)

Name = Annotated[str, Argument(metavar="COLLECTION", help="The collection's name or title.")]
Description = Annotated[str | None, Option(metavar="TEXT", help="What the collection holds, and why.")]
Curator = Annotated[str | None, Option(metavar="NAME", help="Who looks after the collection.")]
Rights = Annotated[str | None, Option(metavar="TEXT", help="Who may use the collection, and how.")]
Every = Annotated[
    float | None,
    Option(help="How often 'webkeep serve' crawls the collection, such as 7d. 0 means never.", **TIME),
]


@app.command()
def create(
    title: Annotated[str, Argument(metavar="TITLE", help="The collection's title.")],
    archive: ArchivePath = DEFAULT_ARCHIVE,
    description: Description = None,
    curator: Curator = None,
    rights: Rights = None,
    every: Every = None,
) -> None:
    """Make a collection.

    Example: webkeep collection create 'Town council' --curator 'The town archive' --every 7d
    """
    from webkeep.model.collection import Collection

    texts = {"description": description or "", "curator": curator or "", "rights": rights or ""}
    collection = Collection(title=title, every=every or None, seed_lists=(), name="", **texts)
    with _library(archive, create=True) as library:
        name = library.save(collection).name
    advice = command_line(archive, "collection", "seeds", name, "URL")
    say(f"Made the collection {name}. Give it seeds with: {advice}")


@app.command()
def edit(
    name: Name,
    archive: ArchivePath = DEFAULT_ARCHIVE,
    title: Annotated[
        str | None, Option(metavar="TEXT", help="A new title. The collection's short name does not change.")
    ] = None,
    description: Description = None,
    curator: Curator = None,
    rights: Rights = None,
    every: Every = None,
) -> None:
    """Change a collection's title, description or schedule.

    Example: webkeep collection edit town-council --every 1d
    """
    given = {"title": title, "description": description, "curator": curator, "rights": rights}
    changes: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    changes |= {} if every is None else {"every": every or None}
    with _library(archive) as library:
        say(f"Saved {library.save(replace(library.collection(name), **changes)).name}.")


@app.command()
def seeds(
    name: Name,
    urls: Annotated[
        list[str] | None, Argument(metavar="URL", help="The seeds, which are crawled together.")
    ] = None,
    archive: ArchivePath = DEFAULT_ARCHIVE,
    seeds: SeedFiles = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="OPTION=VALUE", help="A crawl option for these seeds, such as depth=2."),
    ] = None,
    remove: Annotated[
        int | None,
        Option(metavar="N", min=1, help="Remove list N, as numbered by 'webkeep collection show'."),
    ] = None,
) -> None:
    """Add a list of seeds with its settings, or remove one. A list of the same seeds is replaced.

    Example: webkeep collection seeds town-council https://example.org/ --set scope=host --set max-time=1h
    """
    from webkeep.model.collection import SeedList

    with _library(archive) as library:
        collection = library.collection(name)
        lists = list(collection.seed_lists)
        if remove and remove > len(lists):
            raise UsageError(f"It has {count_of(len(lists), 'list')} of seeds.")
        if remove:
            del lists[remove - 1]
        if urls or seeds or not remove:
            new = SeedList([text for _, text in written_seeds(urls, seeds)], _settings(settings or []))
            lists = [*(each for each in lists if set(each.seeds) != set(new.seeds)), new]
        library.save(replace(collection, seed_lists=lists))
    say(f"{collection.name} has {count_of(len(lists), 'list')} of seeds.")


@app.command()
def crawl(
    name: Name,
    archive: ArchivePath = DEFAULT_ARCHIVE,
    title: Annotated[
        str, Option("--name", metavar="TEXT", help="A name for the crawl.", show_default=False)
    ] = "",
    if_due: Annotated[
        bool, Option("--if-due", help="Crawl only if the schedule says that it is time. Use this from cron.")
    ] = False,
) -> None:
    """Crawl a collection's seeds now.

    Example: webkeep collection crawl town-council --name 'Before the election'
    """
    from webkeep.cli.crawling import run_crawl
    from webkeep.crawl.progress import INTERRUPTED
    from webkeep.model.collection import checked_settings
    from webkeep.model.seed import Seed

    with _library(archive) as library:
        collection, turns = library.collection(name), library.turns(name, only_if_due=if_due)
    status = Status.DONE
    for turn in turns:
        given = (
            [Seed.parse(url) for url in turn.seed_list.urls],
            archive,
            checked_settings(turn.seed_list.settings),
        )
        summary = run_crawl(*given, fresh=not turn.resumes, collection=collection.name, title=title)
        status = max(
            status, Status.INCOMPLETE if not summary.is_complete else Status(bool(summary.seed_errors))
        )
        if summary.report.crawl.reason == INTERRUPTED:
            break
    raise Exit(status)


@app.command()
def add(
    name: Annotated[
        str, Argument(metavar="COLLECTION", help="The collection's name or title, or '' for no collection.")
    ],
    crawl: Annotated[
        str | None,
        Argument(metavar="CRAWL", help="The name of a crawl or an import.", show_default="the latest crawl"),
    ] = None,
    archive: ArchivePath = DEFAULT_ARCHIVE,
    title: Annotated[str | None, Option("--name", metavar="TEXT", help="A name for the crawl.")] = None,
) -> None:
    """Put an earlier crawl or import into a collection, or name it.

    Example: webkeep collection add town-council --name 'The first crawl'
    """
    with _library(archive) as library:
        label = library.label(crawl, collection=name, title=title)
    say(f"{label.source} is in {label.collection or 'no collection'}.")


@app.command("list")
def list_collections(archive: ArchivePath = DEFAULT_ARCHIVE, as_json: AsJson = False) -> None:
    """List the collections.

    Example: webkeep collection list
    """
    from webkeep.curation import as_json as json_of

    with _library(archive) as library:
        listed = [library.contents(each.name) for each in library.collections()]
        for each in listed if as_json else ():
            print_json(json_of.contents(each, library.labels(each.collection.name)))
    if not listed:
        warn("The archive has no collections.")
    elif not as_json:
        rows = (
            [
                each.collection.name,
                _day(each.last),
                format_size(each.size),
                each.verdict.text,
                each.collection.title,
            ]
            for each in listed
        )
        print_table(["NAME", "LAST", "SIZE", "VERDICT", "TITLE"], rows, right=["SIZE"])


@app.command()
def show(name: Name, archive: ArchivePath = DEFAULT_ARCHIVE, as_json: AsJson = False) -> None:
    """Show a collection, with its seeds and its crawls.

    Example: webkeep collection show town-council
    """
    from webkeep.curation import as_json as json_of

    with _library(archive) as library:
        contents, labels = library.contents(name), library.labels(name)
        publication = library.publication(name)
    if as_json:
        print_json(json_of.contents(contents, labels) | {"is_published": publication.is_published})
        return
    collection = contents.collection
    say(f"{collection.title} ({collection.name})")
    facts = {
        "Description": collection.description,
        "Curator": collection.curator,
        "Rights": collection.rights,
        "Published": publication.is_published and _day(publication.time),
        "Crawled every": collection.every and format_duration(collection.every),
        "Holds": contents.last and f"{format_size(contents.size)}. {contents.verdict.text}.",
    }
    for what, text in facts.items():
        if text:
            say(f"  {what}: {text}")
    for number, each in enumerate(collection.seed_lists, 1):
        settings = (f"{key}={value}" for key, value in each.settings.items())
        say(f"  Seeds {number}: {' '.join([*each.urls, *settings])}")
    for label in labels:
        say(f"  {label.source}  {label.title}".rstrip())


@app.command()
def publish(
    name: Name,
    archive: ArchivePath = DEFAULT_ARCHIVE,
    signed_in: Annotated[
        list[str] | None,
        Option(metavar="CRAWL", help="Also publish this crawl, although it was made while signed in."),
    ] = None,
    by: By = "",
) -> None:
    """Let anyone read a collection when the archive is served with --public.

    Example: webkeep collection publish town-council
    """
    from webkeep.archive.recordings import is_a_recording

    with _library(archive) as library:
        held_back = library.publish(name, signed_in=signed_in or (), by=by)
    say("Published the collection. Anything that is added to it later will be public too.")
    for source in held_back:
        if is_a_recording(source):
            say(f"  {source} is a recording, and always stays private.")
        else:
            say(f"  {source} was made with credentials, and stays private unless --signed-in names it.")


@app.command()
def withdraw(name: Name, archive: ArchivePath = DEFAULT_ARCHIVE, by: By = "") -> None:
    """Stop publishing a collection.

    Example: webkeep collection withdraw town-council
    """
    with _library(archive) as library:
        library.withdraw(name, by=by)
    say("Withdrew the collection. Only curators can read it now.")


@app.command()
def remove(name: Name, archive: ArchivePath = DEFAULT_ARCHIVE) -> None:
    """Remove a collection. Its captures stay in the archive.

    Example: webkeep collection remove town-council
    """
    with _library(archive) as library:
        library.remove(name)
    say("Removed the collection. Its captures stay in the archive.")


def sites(archive: ArchivePath = DEFAULT_ARCHIVE, as_json: AsJson = False) -> None:
    """List the archived sites, each with its verdict and its home page.

    Example: webkeep sites
    """
    from webkeep.curation import as_json as json_of

    with _library(archive) as library:
        listed = library.sites()
    for each in listed if as_json else ():
        print_json(json_of.site(each))
    if not as_json:
        rows = (
            [_day(each.last), f"{each.pages:,}", format_size(each.size), each.verdict.text, each.home]
            for each in listed
        )
        print_table(["LAST", "PAGES", "SIZE", "VERDICT", "HOME PAGE"], rows, right=["PAGES", "SIZE"])


def _library(archive: ArchivePath, create: bool = False) -> "Library":
    from webkeep.library import Library

    return Library(archive, create=create)


def _day(moment: int | None) -> str:
    return clock.iso(moment)[:10] if moment else "-"


def _settings(given: list[str]) -> dict[str, Any]:
    from webkeep.model.collection import STORABLE

    settings: dict[str, Any] = {}
    for option, _, text in (each.partition("=") for each in given):
        name = option.strip().lstrip("-").replace("-", "_").lower()
        kinds = STORABLE.get(name, (str,))
        if list in kinds:
            settings.setdefault(name, []).append(text)
        elif bool in kinds:
            settings[name] = {"": True, "true": True, "yes": True, "false": False, "no": False}.get(
                text.lower(), text
            )
        else:
            settings[name] = (
                parse_duration(text) if float in kinds else parse_size(text) if int in kinds else text
            )
    return settings
