import os
import pty
import shlex
import shutil
import subprocess
import sys
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import pytest
from typer.core import TyperOption

from webkeep.cli.help import as_text, help_of
from webkeep.cli.wget_flags import read_flags

from support.archives import webkeep
from support.commands import all_commands, parse
from support.needs import require

COMMANDS = all_commands()


@pytest.mark.parametrize("path", COMMANDS)
def test_each_command_has_an_example_that_it_accepts_and_explains_its_options(path):
    described = help_of(COMMANDS[path], path)
    assert described.example.startswith(path)
    assert f"\nExample: {described.example}" in as_text(described)
    words = shlex.split(described.example.partition(" > ")[0])[1:]
    read_flags(words[1:]) if words[0] == "wget" else parse(words)
    for rows in described.sections.values():
        assert all(meaning.endswith(".") and not term.endswith(" ") for term, meaning in rows)


def test_a_flag_means_the_same_everywhere():
    forms, meanings = defaultdict(set), defaultdict(set)
    for command in COMMANDS.values():
        for option in (each for each in command.params if isinstance(each, TyperOption)):
            for flag in option.opts:
                forms[flag].add((frozenset(option.opts), option.is_flag, option.metavar))
                meanings[flag].add(option.help)
            assert not (option.type_descriptor.choices and option.type_descriptor.case_sensitive), option.opts
    assert {flag for flag in forms if len(forms[flag]) > 1} == {"-o", "--output", "--name"}
    # Each of these names what it applies to in its command. Any other is defined once, in cli/common.py.
    assert {flag for flag in meanings if len(meanings[flag]) > 1} == {
        *("-o", "--output", "--name", "--all", "--json", "--port", "--mirror", "--device"),
        *("--browser", "--user-agent", "--allow-private", "--mobile-max-age", "--collection", "--every"),
    }


@pytest.mark.parametrize("arguments", [["--help"], ["crawl", "-h"], ["export", "wacz", "--help"]])
def test_help_loads_nothing_heavy(arguments):
    done = webkeep(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert (done.returncode, done.stdout.startswith("Usage: webkeep")) == (0, True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"rich", "asyncio", "sqlalchemy", "pycurl", "playwright", "lxml", "cryptography"}


@pytest.mark.parametrize(
    ("shell", "interactive"), [("bash", "-i"), ("zsh", "-di"), ("fish", "-i")], ids=["bash", "zsh", "fish"]
)
def test_completion_in_a_real_shell(shell, interactive, tmp_path):
    require(shutil.which(shell), shell)
    (tmp_path / "some-folder").mkdir()
    # Without this folder, fish's first start reads every manual page in the background.
    (tmp_path / ".local/share/fish/generated_completions").mkdir(parents=True)
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("XDG", "ZDOT"))}
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"cwd": tmp_path, "env": environment | {"HOME": str(tmp_path), "PATH": path, "TERM": "dumb"}}
    subprocess.run([shell, "-c", "webkeep --install-completion; true"], check=True, **options)

    keyboard, terminal = pty.openpty()
    at_a_terminal = [
        sys.executable,
        "-c",
        "import os, sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])",
    ]
    with subprocess.Popen([*at_a_terminal, shell, interactive], stdin=terminal, **options):
        os.close(terminal)
        os.write(keyboard, b"webkeep expo\tmir\tsite --server-c\tng\t-a some-f\t\nexit\n")
        shown = b""
        with suppress(OSError):  # That is how Linux says that the shell has ended.
            while chunk := os.read(keyboard, 4096):
                shown += chunk
        os.close(keyboard)
    assert b"There is no archive in some-folder" in shown, shown.decode()


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_the_script_that_is_shown_is_the_one_that_is_installed(shell, tmp_path):
    require(shutil.which(shell), shell)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = "webkeep --install-completion >/dev/null && webkeep --show-completion; true"
    shown = subprocess.check_output(
        [shell, "-c", command], env=os.environ | {"HOME": str(tmp_path), "PATH": path}
    )
    (installed,) = tmp_path.glob(".*/*webkeep*")
    assert shown.split() == installed.read_bytes().split()
