"""The table of commands, and the one place where errors become messages."""

import gc
import io
import sys
from typing import Annotated

import typer

from webkeep.archive import keys
from webkeep.cli import (
    capture,
    check,
    encryption,
    exchange,
    export,
    housekeeping,
    looking,
    mobile,
    read,
    record,
    serve,
    space,
    stats,
    traps,
    verification,
    warc,
    wget,
    wizard,
)
from webkeep.cli.common import Status
from webkeep.cli.output import say, warn
from webkeep.model.errors import DiskFullError, QuotaError, UsageError, WebkeepError
from webkeep.model.version import VERSION

app = typer.Typer(
    name="webkeep",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)
app.command("crawl")(capture.crawl)
app.command("record")(record.record)
app.command("wizard")(wizard.wizard)
app.command(
    "wget", add_help_option=False, context_settings={"allow_extra_args": True, "ignore_unknown_options": True}
)(wget.wget)
app.command("inspect")(looking.inspect)
app.command("mobile")(mobile.mobile)
app.command("login")(looking.login)
app.command("list")(read.list_captures)
app.command("show")(read.show)
app.command("status")(check.status)
app.command("traps")(traps.traps)
app.command("verify")(verification.verify)
app.command("report")(verification.report)
app.command("search")(read.search)
app.command("serve")(serve.serve)
app.command("import")(exchange.import_)
app.add_typer(export.app, name="export")
app.add_typer(warc.app, name="warc")
app.command("stats")(stats.stats)
app.command("init")(encryption.init)
app.command("encrypt")(encryption.encrypt)
app.command("quota")(space.quota)
app.command("purge")(space.purge)
app.command("pin")(space.pin)
app.command("reindex")(housekeeping.reindex)


def _print_version(wanted: bool) -> None:
    if wanted:
        say(f"webkeep {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Archive web sites as WARC files.

    Example: webkeep crawl example.org
    """


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A redirected stream on Windows could not hold most titles.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    gc.set_threshold(50_000)  # The default spends a twentieth of a crawl on looking for cycles.
    keys.ask = encryption.ask_passphrase
    try:
        app(prog_name="webkeep")
    except WebkeepError as error:
        warn(str(error))
        statuses = {UsageError: Status.USAGE, DiskFullError: Status.INCOMPLETE, QuotaError: Status.INCOMPLETE}
        sys.exit(statuses.get(type(error), Status.FAILED))
    finally:
        gc.freeze()  # Spares the interpreter a last collection on its way out.
