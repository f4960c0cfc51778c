"""The `init` and `encrypt` commands."""

import os
import sys
from getpass import getpass
from pathlib import Path
from typing import Annotated

from typer import Option

from webkeep.cli.common import DEFAULT_ARCHIVE, ArchivePath
from webkeep.cli.output import command_line, say
from webkeep.model.errors import UsageError
from webkeep.model.units import count_of

_NEW_PASSPHRASE = "WEBKEEP_NEW_PASSPHRASE"


def ask_passphrase(archive: Path) -> str:
    return getpass(f"Passphrase for {archive}: ") if sys.stdin and sys.stdin.isatty() else ""


def init(
    archive: ArchivePath = DEFAULT_ARCHIVE,
    is_encrypted: Annotated[bool, Option("--encrypt", help="Encrypt the archive with a passphrase.")] = False,
    storage: Annotated[
        str | None,
        Option(
            metavar="WHERE",
            help="Where an archive in a database keeps its files: s3://bucket/prefix, or a shared folder.",
        ),
    ] = None,
) -> None:
    """Make an empty archive: a private folder, or a database for many machines.

    Example: webkeep init -a my-web --encrypt
    """
    from webkeep.archive.archive import Archive
    from webkeep.archive.secrets import encrypting, keys
    from webkeep.archive.storage.folder import Folder

    if archive.is_database != bool(storage):
        raise UsageError("Use --storage with a postgresql:// address, and leave it out for a folder.")
    if storage and not is_encrypted:
        from webkeep.archive.shared import create_shared

        held = create_shared(archive, storage)
        say(f"Made an archive in {archive}, with its files in {storage}")
        if held:
            say(f"It has {count_of(held, 'WARC file')}. To index them: {command_line(archive, 'reindex')}")
        say(f"On each machine, run: {command_line(archive, 'worker')}")
        return
    root = archive.folder("Encryption")
    if os.path.exists(Folder(root).catalog):  # noqa: PTH110 (Path.exists raises where access is denied.)
        raise UsageError(f"{archive} is already an archive. To encrypt it, run 'webkeep encrypt'.")
    if is_encrypted:
        encrypting.encrypt(root, _chosen(keys.VARIABLE))
    with Archive(archive, create=True) as made:
        made.folder.make_private()
    say(f"Made {'an encrypted' if is_encrypted else 'an'} archive in {archive}")


def encrypt(
    archive: ArchivePath = DEFAULT_ARCHIVE,
    change_passphrase: Annotated[
        bool,
        Option(
            "--change-passphrase",
            help=f"Change the passphrase. The new one comes from a prompt or {_NEW_PASSPHRASE}.",
        ),
    ] = False,
) -> None:
    """Encrypt an archive with a passphrase, from a prompt or WEBKEEP_PASSPHRASE.

    Example: webkeep encrypt -a my-web
    """
    from webkeep.archive.archive import Archive
    from webkeep.archive.secrets import encrypting, keys
    from webkeep.archive.storage.folder import Folder
    from webkeep.archive.storage.profile import take_in_profile

    folder = Folder(archive.folder("Encryption"))
    if not folder.draft_key.exists():
        with Archive(archive) as opened:
            if change_passphrase != bool(opened.folder.key):
                is_not = (
                    "is not encrypted. Leave out"
                    if change_passphrase
                    else "is already encrypted. To change its passphrase, add"
                )
                raise UsageError(f"{archive} {is_not} --change-passphrase.")
            if change_passphrase:
                encrypting.change_passphrase(opened, _chosen(_NEW_PASSPHRASE))
                say("The passphrase is changed.")
                return
    encrypting.encrypt(folder.root, _chosen(keys.VARIABLE))
    with Archive(archive) as opened:
        take_in_profile(opened.folder)
    say(f"{archive} is encrypted. Without the passphrase, nobody can open it.")


def _chosen(variable: str) -> str:
    if passphrase := os.environ.get(variable):
        return passphrase
    if not sys.stdin.isatty():
        raise UsageError(f"There is no terminal to ask for a passphrase. Put it in {variable}.")
    passphrase = getpass("New passphrase: ")
    if not passphrase or passphrase != getpass("Once more: "):
        raise UsageError("The two passphrases differ, or are empty. Nothing was changed.")
    return passphrase
