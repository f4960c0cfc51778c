"""The table of commands, and the one place where errors become messages."""

import gc
import io
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from webkeep.archive.secrets import keys
from webkeep.cli.common import Status
from webkeep.cli.encryption import ask_passphrase
from webkeep.cli.output import say, warn
from webkeep.model.errors import DiskFullError, UsageError, WebkeepError
from webkeep.model.version import VERSION

_SECTIONS = {
    "Capturing": {
        "crawl": "crawl.crawl",
        "record": "record.record",
        "login": "login.login",
        "stop": "stop.stop",
        "wizard": "wizard.wizard",
        "wget": "wget.wget",
        "worker": "worker.worker",
    },
    "Reading": {
        "serve": "serve.serve",
        "sites": "collections.sites",
        "search": "search.search",
        "list": "read.list_captures",
        "show": "read.show",
        "stats": "stats.stats",
    },
    "Checking": {
        "status": "status.status",
        "watch": "review.watch",
        "log": "log.log",
        "why": "why.why",
        "verify": "verification.verify",
        "report": "verification.report",
        "traps": "traps.traps",
        "inspect": "inspection.inspect",
        "mobile": "mobile.mobile",
    },
    "Curating": {"collection": "collections.app", "review": "review.review", "access": "access.app"},
    "Exchanging": {"import": "importing.import_", "export": "export.app", "warc": "warc.app"},
    "Housekeeping": {
        "doctor": "doctor.doctor",
        "init": "encryption.init",
        "encrypt": "encryption.encrypt",
        "quota": "space.quota",
        "purge": "space.purge",
        "pin": "space.pin",
        "reindex": "reindex.reindex",
    },
}
_COMMANDS = {name: (section, home) for section, homes in _SECTIONS.items() for name, home in homes.items()}
_READS_ITS_OWN_FLAGS: dict[str, Any] = {
    "add_help_option": False,
    "options_metavar": "[FLAG...] URL...",
    "context_settings": {"allow_extra_args": True, "ignore_unknown_options": True},
}


class _PlainHelp:
    def get_help(self, context: Any) -> str:
        from webkeep.cli.help import as_text, help_of

        return as_text(help_of(self, context.command_path))


class _Command(_PlainHelp, TyperCommand):
    pass


class _Group(_PlainHelp, TyperGroup):
    pass


def application(names: Iterable[str] = _COMMANDS) -> typer.Typer:
    app = typer.Typer(
        name="webkeep",
        cls=_Group,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    app.callback()(_options)
    for name in names:
        section, home = _COMMANDS[name]
        module, _, member = home.partition(".")
        command = getattr(import_module(f"webkeep.cli.{module}"), member)
        if isinstance(command, typer.Typer):
            for each in command.registered_commands:
                each.cls = _Command
            app.add_typer(command, name=name, cls=_Group, no_args_is_help=True, rich_help_panel=section)
        else:
            more = _READS_ITS_OWN_FLAGS if name == "wget" else {}
            app.command(name, cls=_Command, rich_help_panel=section, **more)(command)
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
    """Archive web sites as WARC files, and read them again. Each command has a --help of its own.

    Example: webkeep crawl example.org
    """


def _with_advice(error: typer.TyperException) -> str:
    message, context = error.format_message(), getattr(error, "ctx", None)
    if context is None or message.startswith("Usage:"):  # A bare group answers with its help.
        return message
    return f"{message}{'.' * (not message.endswith(('.', '?')))} See '{context.command_path} --help'."


def _finish_zsh_completion(is_installed: bool) -> None:
    """zsh loads Typer's script at the first Tab, which that script then leaves unanswered."""
    from shellingham import detect_shell

    if detect_shell()[0] == "zsh":
        with (Path.home() / ".zfunc/_webkeep").open("a") if is_installed else nullcontext() as script:
            print('\n[[ $funcstack[1] != _webkeep ]] || _webkeep_completion "$@"', file=script)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A redirected stream on Windows could not hold most titles.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    gc.set_threshold(50_000)  # The default spends a twentieth of a crawl on looking for cycles.
    keys.ask = ask_passphrase
    try:
        # Setting up all the commands would hold up the one that is wanted.
        app = application(_COMMANDS.keys() & sys.argv[1:2] or _COMMANDS)
        sys.exit(app(prog_name="webkeep", standalone_mode=False))
    except SystemExit as ending:
        if not ending.code and sys.argv[1:2] in (["--install-completion"], ["--show-completion"]):
            _finish_zsh_completion(is_installed=sys.argv[1] == "--install-completion")
        raise
    except typer.Abort:
        warn("Cancelled.")
        sys.exit(Status.FAILED)
    except typer.TyperException as error:
        warn(_with_advice(error))
        sys.exit(error.exit_code)
    except WebkeepError as error:
        warn(str(error))
        if isinstance(error, UsageError):
            sys.exit(Status.USAGE)
        sys.exit(Status.INCOMPLETE if isinstance(error, DiskFullError) else Status.FAILED)
    finally:
        gc.freeze()  # Spares the interpreter a last collection on its way out.
