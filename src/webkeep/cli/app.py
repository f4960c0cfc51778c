"""The table of commands, and the one place where errors become messages."""

import gc
import io
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated, Any

import typer

from webkeep.archive import keys
from webkeep.cli.common import Status
from webkeep.cli.encryption import ask_passphrase
from webkeep.cli.output import say, warn
from webkeep.model.errors import DiskFullError, UsageError, WebkeepError
from webkeep.model.version import VERSION

_COMMANDS = {
    "crawl": "capture.crawl",
    "record": "record.record",
    "worker": "cluster.worker",
    "stop": "cluster.stop",
    "wizard": "wizard.wizard",
    "wget": "wget.wget",
    "inspect": "looking.inspect",
    "mobile": "mobile.mobile",
    "login": "looking.login",
    "list": "read.list_captures",
    "show": "read.show",
    "status": "check.status",
    "traps": "traps.traps",
    "verify": "verification.verify",
    "report": "verification.report",
    "search": "read.search",
    "serve": "serve.serve",
    "stats": "stats.stats",
    "import": "exchange.import_",
    "export": "export.app",
    "warc": "warc.app",
    "init": "encryption.init",
    "encrypt": "encryption.encrypt",
    "quota": "space.quota",
    "purge": "space.purge",
    "pin": "space.pin",
    "reindex": "housekeeping.reindex",
}
_READS_ITS_OWN_FLAGS: dict[str, Any] = {
    "add_help_option": False,
    "context_settings": {"allow_extra_args": True, "ignore_unknown_options": True},
}


def application(names: Iterable[str] = _COMMANDS) -> typer.Typer:
    app = typer.Typer(
        name="webkeep",
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    app.callback()(_options)
    for name in names:
        module, _, member = _COMMANDS[name].partition(".")
        command = getattr(import_module(f"webkeep.cli.{module}"), member)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name, **_READS_ITS_OWN_FLAGS if name == "wget" else {})(command)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        say(f"webkeep {VERSION}")
        raise typer.Exit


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
    keys.ask = ask_passphrase
    try:
        # Setting up all the commands would hold up the one that is wanted.
        application(_COMMANDS.keys() & sys.argv[1:2] or _COMMANDS)(prog_name="webkeep")
    except WebkeepError as error:
        warn(str(error))
        is_resumable = isinstance(error, DiskFullError)
        sys.exit(
            Status.USAGE
            if isinstance(error, UsageError)
            else Status.INCOMPLETE
            if is_resumable
            else Status.FAILED
        )
    finally:
        gc.freeze()  # Spares the interpreter a last collection on its way out.
