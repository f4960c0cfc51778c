"""The tree of commands, for tests that hold all of them to one rule, and a quick way to run one."""

from typer.main import get_command
from typer.testing import CliRunner

from webkeep.cli.app import application

ROOT = get_command(application())


def all_commands(command=ROOT, path="webkeep"):
    """Each command under its full name, such as "webkeep export warc"."""
    found = {path: command}
    for name, member in getattr(command, "commands", {}).items():
        found |= all_commands(member, f"{path} {name}")
    return found


def named_by(words):
    """The command that the words after `webkeep` call, and the words that are left for it."""
    command = ROOT
    while words and words[0] in getattr(command, "commands", {}):
        command, words = command.commands[words[0]], words[1:]
    return command, words


def printed_by(*words):
    """Runs a command in this process, which spares the start of another. Its errors are raised."""
    done = CliRunner().invoke(application(words[:1]), list(map(str, words)), catch_exceptions=False)
    assert done.exit_code == 0, (words, done.output)
    return done.stdout


def refusal_of(*words):
    """As `printed_by`, for one that must end with another status. Gives all that it printed."""
    done = CliRunner().invoke(application(words[:1]), list(map(str, words)), catch_exceptions=False)
    assert done.exit_code, (words, done.output)
    return done.output


def parse(words):
    """Raises if the command line would be refused. It runs nothing."""
    command, rest = named_by(words)
    assert not hasattr(command, "commands"), f"{words} names no command"
    command.make_context("webkeep", list(rest))
