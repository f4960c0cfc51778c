"""The `serve` command."""

import signal
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from webkeep.cli.common import DEFAULT_ARCHIVE, TIME, ArchivePath
from webkeep.cli.output import warn
from webkeep.model.settings import Settings


def _shared(text: str, metavar: str, **more: Any) -> Any:
    return Option(help=text, metavar=metavar, rich_help_panel="For other machines", **more)


def serve(
    archive: ArchivePath = DEFAULT_ARCHIVE,
    port: Annotated[
        int | None,
        Option(
            metavar="N",
            min=0,
            max=65535,
            help="The port to listen on.",
            show_default="8200, or the next free",
        ),
    ] = None,
    open_browser: Annotated[bool, Option("--open", help="Open the library in your browser.")] = False,
    allow_private: Annotated[
        bool,
        Option(
            "--allow-private", help="Let the phone version test (/mobilefinder) reach your local network."
        ),
    ] = False,
    mobile_max_age: Annotated[
        float,
        Option(
            help="How long the phone version test (/mobilefinder) reuses a result.", show_default="7d", **TIME
        ),
    ] = Settings.mobile_max_age,
    host: Annotated[
        str,
        _shared("The address to listen on. One that other machines can reach needs a password.", "ADDRESS"),
    ] = "127.0.0.1",
    password: Annotated[
        str | None, _shared("The password that curators sign in with.", "TEXT", envvar="WEBKEEP_PASSWORD")
    ] = None,
    public: Annotated[
        bool,
        Option(
            "--public",
            help="Let anyone read the published collections.",
            rich_help_panel="For other machines",
        ),
    ] = False,
    token: Annotated[
        str | None,
        _shared(
            "Turn on the JSON API. Programs must send this token to use it.", "TEXT", envvar="WEBKEEP_TOKEN"
        ),
    ] = None,
    webhook: Annotated[
        str | None,
        _shared(
            "Send a POST request to this URL when a crawl ends or fails.", "URL", envvar="WEBKEEP_WEBHOOK"
        ),
    ] = None,
    public_url: Annotated[
        str | None, _shared("The URL at which readers reach the library, with any path prefix.", "URL")
    ] = None,
    replay_origin: Annotated[
        str | None, _shared("A URL with a second host name, from which archived pages are served.", "URL")
    ] = None,
    tls_cert: Annotated[
        Path | None, _shared("Serve HTTPS with this certificate. It must cover both host names.", "FILE")
    ] = None,
    tls_key: Annotated[
        Path | None, _shared("The certificate's private key, if it is in a separate file.", "FILE")
    ] = None,
) -> None:
    """Read, search and curate an archive in your browser, and run its schedules.

    Example: webkeep serve -a python-docs --open
    """
    from webkeep.archive.archive import Archive
    from webkeep.crawl.late_secrets import mask_leftovers
    from webkeep.server import Server, ServerSettings

    settings = ServerSettings(
        host=host,
        port=port,
        password=password,
        is_public=public,
        token=token,
        webhook=webhook,
        public_url=public_url,
        replay_origin=replay_origin,
        certificate=tls_cert,
        key=tls_key,
        allow_private=allow_private,
        mobile_max_age=mobile_max_age,
    )
    settings.addresses()  # Wrong settings are refused before a folder is made.
    is_new = not archive.is_database and _is_vacant(archive.folder())
    with Archive(archive, create=is_new) as opened, suppress(KeyboardInterrupt):
        mask_leftovers(opened, warn)
        server = Server(opened, settings)
        warn(f"Serving {'a new, empty archive in ' * is_new}{archive} at {server.url} (Ctrl-C to stop)")
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that running crawls wind down.
        if open_browser:
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        server.run()


def _is_vacant(folder: Path) -> bool:
    return not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
