"""The `traps` command."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from webkeep.cli.common import DEFAULT_ARCHIVE, ArchivePath, AsJson
from webkeep.cli.output import command_line, print_json, say
from webkeep.model import clock
from webkeep.model.errors import UsageError
from webkeep.model.units import count_of

if TYPE_CHECKING:
    from webkeep.frontier.traps import Trap


def _pattern(text: str) -> Any:
    return Option(metavar="PATTERN", help=text)


def traps(
    archive: ArchivePath = DEFAULT_ARCHIVE,
    allow: Annotated[
        list[str] | None, _pattern("Fetch this pattern's URLs after all, when you resume the crawl.")
    ] = None,
    block: Annotated[
        list[str] | None, _pattern("Never fetch this pattern's URLs. A running crawl obeys too.")
    ] = None,
    forget: Annotated[list[str] | None, _pattern("Remove this pattern from the list.")] = None,
    most: Annotated[
        int | None,
        Option(
            metavar="N",
            min=1,
            max=10**9,
            help="With --allow, fetch at most this many of its pages in one run.",
        ),
    ] = None,
    revert: Annotated[list[str] | None, _pattern("Undo your --allow or --block of this pattern.")] = None,
    everything: Annotated[
        bool, Option("--all", help="Also list large patterns that were not parked.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List the URL patterns that crawls have parked because they seem endless, and allow or block them.

    Example: webkeep traps --block 'example.org/calendar/*'
    """
    from webkeep.archive.archive import Archive
    from webkeep.frontier.traps import Ruling, Traps

    if most and not allow:
        raise UsageError("--most limits a pattern that you allow. Name one with --allow.")
    rulings = [(allow, Ruling.ALLOWED), (block, Ruling.BLOCKED), (forget, None)]
    with Archive(archive) as opened:
        listing = Traps(opened.catalog)
        for pattern, ruling in ((each, ruling) for given, ruling in rulings for each in given or ()):
            freed = listing.rule(pattern, ruling, most if ruling is Ruling.ALLOWED else None)
            advice = f" Run the crawl's command again to fetch its {count_of(freed, 'URL')}." * bool(freed)
            if as_json:
                print_json({"pattern": pattern, "state": ruling, "freed": freed})
            else:
                say(f"{(ruling or 'forgot').capitalize()} {pattern}{'.' * bool(freed)}{advice}")
        for pattern in revert or ():
            freed = listing.undo(pattern)
            if as_json:
                print_json({"pattern": pattern, "freed": freed})
            else:
                say(f"Undid your decision on {pattern}")
        if allow or block or forget or revert:
            return
        listed = [trap for trap in listing.all() if everything or trap.state is not Ruling.WATCHED]
    for trap in listed:
        (_print_as_json if as_json else _print)(trap)
    if not (listed or as_json):
        say("No pattern has been parked.")
    elif not as_json and (parked := [trap for trap in listed if trap.state is Ruling.PARKED]):
        say(f"To fetch one after all: {command_line(archive, 'traps', '--allow', parked[0].pattern)}")


def _print(trap: "Trap") -> None:
    left = f", with {count_of(trap.waiting, 'URL')} left" * bool(trap.waiting)
    say(f"{trap.pattern}\n  {trap.state.capitalize()}{left}: {trap.evidence}.")
    for url in trap.examples:
        say(f"  {url}")
    say()


def _print_as_json(trap: "Trap") -> None:
    plain = {name: getattr(trap, name) for name in ("pattern", "state", "evidence", "examples", "waiting")}
    print_json(plain | {"time": clock.iso(trap.time), "yield": asdict(trap.record)})
