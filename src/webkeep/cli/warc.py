"""The `warc` commands, which need no archive."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option, Typer

from webkeep.cli.common import SIZE, AsCsv, AsJson, Digest, Force, Status
from webkeep.cli.output import print_csv, print_json, print_table, say, warn
from webkeep.model.units import count_of

Files = Annotated[list[Path], Argument(metavar="FILE", help="WARC or ARC files, compressed or not.")]
Folder = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write.")]

app = Typer(
    help="List, check, split or join WARC and ARC files, without an archive."
    "\n\nExample: webkeep warc list site.warc.gz"
)


@contextmanager
def _complaints() -> Iterator[Callable[[str], None]]:
    """Damage is told and read past, and makes the exit status 1."""
    status = Status.DONE

    def complain(line: str) -> None:
        nonlocal status
        status = Status.FAILED
        warn(line)

    yield complain
    raise Exit(status)


@app.command()
def index(
    files: Files,
    file_format: Annotated[
        Literal["cdxj", "cdx"], Option("--format", case_sensitive=False, help="The format of each line.")
    ] = "cdxj",
    sort: Annotated[
        bool, Option("--sort", help="Sort the lines by URL key, as replay tools require.")
    ] = False,
    digest: Digest = "sha256",
) -> None:
    """Print a CDXJ or CDX index, like 'cdxj-indexer -p'.

    Example: webkeep warc index site.warc.gz --sort > site.cdxj
    """
    from webkeep.export import tools
    from webkeep.export.cdx import CDX_HEADING

    with _complaints() as complain:
        entries = tools.index(files, digest, complain)
        lines = (entry.as_cdxj() if file_format == "cdxj" else entry.as_cdx() for entry in entries)
        if file_format == "cdx":
            say(CDX_HEADING)
        for line in tools.sorted_on_disk(lines) if sort else lines:
            say(line)


@app.command()
def check(files: Files) -> None:
    """Check that each record is complete and matches its digests. Also check a WACZ file's signature.

    Example: webkeep warc check *.warc.gz
    """
    from webkeep.export import tools

    with _complaints() as complain:
        for file in files:
            whole, package = tools.check(file, complain)
            say(f"{file}: {count_of(whole, 'whole record')}")
            if package and not package.problems:
                say(
                    f"  It is unaltered, and signed by {package.signer}."
                    if package.signer
                    else "  It is not signed."
                )


@app.command("list")
def list_records(files: Files, as_json: AsJson = False, as_csv: AsCsv = False) -> None:
    """List the records.

    Example: webkeep warc list site.warc.gz --csv
    """
    from webkeep.export import tools

    with _complaints() as complain:
        records = (record for file in files for record in tools.listing(file, complain))
        if as_json:
            for record in records:
                print_json(record._asdict())
        elif as_csv:
            print_csv(tools.Listed._fields, (record._asdict() for record in records))
        else:
            rows = ([str(offset), *(str(cell or "-") for cell in rest)] for _, offset, *rest in records)
            print_table(["OFFSET", "TYPE", "DATE", "STATUS", "SIZE", "URL"], rows, right=["OFFSET", "SIZE"])


@app.command()
def extract(files: Files, output: Folder = Path("extracted"), force: Force = False) -> None:
    """Save each successful response as a file, under a name that is safe on any system.

    Example: webkeep warc extract site.warc.gz -o files
    """
    from webkeep.export import tools

    with _complaints() as complain:
        say(f"Wrote {count_of(tools.extract(files, output, force, complain), 'file')} to {output}.")


@app.command()
def split(
    file: Annotated[Path, Argument(metavar="FILE", help="A WARC or ARC file.")],
    size: Annotated[int, Option(help="Begin a new part at this size.", show_default="1GB", **SIZE)] = 10**9,
    output: Folder = Path(),
    force: Force = False,
) -> None:
    """Split a file into smaller ones.

    Example: webkeep warc split site.warc.gz --size 100MB
    """
    from webkeep.export import tools

    with _complaints() as complain:
        for part in tools.split(file, output, size, force, complain):
            say(str(part))


@app.command()
def concat(
    files: Files,
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="The file to write. It is compressed if its name ends in .gz.",
        ),
    ],
    force: Force = False,
) -> None:
    """Join files into one WARC file.

    Example: webkeep warc concat a.warc b.arc.gz -o both.warc.gz
    """
    from webkeep.export import tools

    with _complaints() as complain:
        say(f"Wrote {count_of(tools.concat(files, output, force, complain), 'record')} to {output}.")
