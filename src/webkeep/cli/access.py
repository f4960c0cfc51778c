"""The `access` commands."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from webkeep.cli.common import DEFAULT_ARCHIVE, ArchivePath, AsJson, By, Force, Note
from webkeep.cli.filters import Since, Until
from webkeep.cli.output import command_line, print_json, print_table, say, warn
from webkeep.model import clock
from webkeep.model.units import count_of

app = Typer(
    help="Take pages down, or keep them under an embargo."
    "\n\nExample: webkeep access block https://example.org/page --reason 'Withdrawn by its author'"
)

Target = Annotated[
    str, Argument(metavar="URL", help="A page's URL, a URL prefix or a site. --match says which.")
]
Match = Annotated[
    Literal["url", "prefix", "site"],
    Option(
        help="Match one page, every URL that begins with this one, or the whole site.", case_sensitive=False
    ),
]
_MOST_LISTED = 20


@app.command()
def block(
    target: Target,
    reason: Annotated[str, Option(metavar="TEXT", help="The reason that readers are shown.")],
    archive: ArchivePath = DEFAULT_ARCHIVE,
    match: Match = "url",
    since: Since = None,
    until: Until = None,
    ends: Annotated[
        str | None,
        Option(metavar="DATE", help="The date on which the rule ends automatically.", show_default="never"),
    ] = None,
    note: Note = "",
    by: By = "",
) -> None:
    """Hide captures from all readers, and leave them out of exports. Nothing is deleted.

    Example: webkeep access block example.org/minutes/ --match prefix --ends 2040 --reason 'Under embargo'
    """
    from webkeep.library import Library
    from webkeep.restrictions.rules import AccessRule

    given = AccessRule(target, reason, match, "block", since, until, ends, note, by)
    with Library(archive) as library:
        rule = library.add_rule(given)
        related, withheld = library.related_urls().get(rule, []), library.count_withheld(rule)
    say(f"Rule {rule.id} blocks {rule.in_words()}. It now applies to {count_of(withheld, 'capture')}.")
    files = set(rule.files)
    for url in related[:_MOST_LISTED]:
        say(
            f"  Also blocked, since only blocked pages use it: {url}"
            if url in files
            else f"  Also blocked, since it has the same content: {url}"
        )
    if related[_MOST_LISTED:]:
        say(f"  And {len(related) - _MOST_LISTED:,} more, which 'access list --json' names.")
    say(f"Lift it with: {command_line(archive, 'access', 'lift', rule.id)}")


@app.command()
def allow(
    target: Target, archive: ArchivePath = DEFAULT_ARCHIVE, match: Match = "url", note: Note = "", by: By = ""
) -> None:
    """Keep pages readable, as an exception to a wider rule that now blocks them.

    Example: webkeep access allow https://example.org/minutes/index.html
    """
    from webkeep.library import Library
    from webkeep.restrictions.rules import AccessRule

    with Library(archive) as library:
        rule = library.add_rule(AccessRule(target, match=match, access="allow", note=note, by=by))
        as_narrow = [each for each in library.rules() if each.access != "allow" and each.keys == rule.keys]
    say(f"Rule {rule.id} allows {rule.in_words()}.")
    for each in as_narrow:
        say(f"  But rule {each.id} still blocks it, since an exception holds only against a wider rule.")
        say(f"  Lift that with: {command_line(archive, 'access', 'lift', each.id)}")


@app.command()
def lift(
    rule: Annotated[str, Argument(metavar="RULE", help="The rule's ID, as shown by 'webkeep access list'.")],
    archive: ArchivePath = DEFAULT_ARCHIVE,
    note: Note = "",
    by: By = "",
) -> None:
    """End a rule. It stays on record in the audit trail.

    Example: webkeep access lift 5f3a09c2 --note 'The claim was withdrawn'
    """
    from webkeep.library import Library

    with Library(archive) as library:
        say(f"Lifted the rule for {library.lift_rule(rule, by, note).in_words()}.")


@app.command("list")
def list_rules(archive: ArchivePath = DEFAULT_ARCHIVE, as_json: AsJson = False) -> None:
    """List the rules that are in force.

    Example: webkeep access list
    """
    from webkeep.curation import as_json as json_of
    from webkeep.library import Library

    with Library(archive) as library:
        rules, related = library.rules(), library.related_urls() if as_json else {}
    if as_json:
        for each in rules:
            print_json(json_of.rule(each) | {"related": related.get(each, [])})
    elif rules:
        rows = ([each.id, each.access, each.in_words(), each.reason] for each in rules)
        print_table(["RULE", "ACCESS", "COVERS", "REASON"], rows)
    else:
        warn("No rule is in force.")


@app.command()
def trail(archive: ArchivePath = DEFAULT_ARCHIVE, as_json: AsJson = False) -> None:
    """Print the audit trail: who made and lifted each rule, when and why.

    Example: webkeep access trail --json
    """
    from webkeep.curation import as_json as json_of
    from webkeep.library import Library

    with Library(archive) as library:
        events = library.audit_trail()
    for each in events:
        about = f" by {each.by}" * bool(each.by) + f": {each.rule.access} {each.rule.in_words()}"
        line = f"{clock.iso(each.time)[:19]} Rule {each.rule.id} {each.action}{about}"
        print_json(json_of.event(each)) if as_json else say(line + f" ({each.note})" * bool(each.note))
    if not events:
        warn("No rule has ever been made.")


@app.command("import")
def import_rules(
    file: Annotated[Path, Argument(metavar="FILE", help="An .aclj file.")],
    archive: ArchivePath = DEFAULT_ARCHIVE,
    by: By = "",
) -> None:
    """Import rules from a pywb access control file.

    Example: webkeep access import access-rules.aclj
    """
    from webkeep.library import Library

    with Library(archive) as library:
        rules, passed_over = library.import_rules(file, by)
    for line in passed_over:
        warn(line)
    say(f"{count_of(len(rules), 'rule')} of {file} {'is' if len(rules) == 1 else 'are'} in force.")


@app.command("export")
def export_rules(
    file: Annotated[Path, Argument(metavar="FILE", help="The file to write.")],
    archive: ArchivePath = DEFAULT_ARCHIVE,
    force: Force = False,
) -> None:
    """Write the rules that are in force to a pywb access control file.

    Example: webkeep access export access-rules.aclj
    """
    from webkeep.library import Library

    with Library(archive) as library:
        for line in library.export_rules(file, force=force):
            warn(line)
        say(f"Wrote {count_of(len(library.rules()), 'rule')} to {file}.")
