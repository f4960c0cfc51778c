"""The `inspect` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from webkeep.cli.common import AsJson, BrowserPath, CaFile, Proxy, Robots
from webkeep.cli.output import print_json, print_table, warn, write_output
from webkeep.model.errors import WebkeepError
from webkeep.model.settings import Settings
from webkeep.model.units import count_of

_SHOWN_SOURCE = 60


def inspect(
    url: Annotated[str, Argument(metavar="URL", help="The page.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="Where to save the picture.")
    ] = Path("controls.png"),
    robots: Robots = Settings.robots,
    ca_file: CaFile = None,
    proxy: Proxy = None,
    browser_path: BrowserPath = None,
    as_json: AsJson = False,
) -> None:
    """List the buttons, menus and other controls on a live page, and outline them in a screenshot.

    Example: webkeep inspect example.org/prices
    """
    from webkeep.verify import inspection

    settings = Settings(robots=robots, ca_file=ca_file, proxy=proxy, browser_path=browser_path)
    rendering = inspection.inspect(url, settings)
    if rendering.screenshot is None:
        raise WebkeepError(
            f"Cannot inspect {rendering.url}: {rendering.problem or 'no screenshot could be taken'}."
        )
    rows, numbers = [], dict[str, int]()
    for control in rendering.controls:
        number = numbers[control.frame] = numbers.get(control.frame, 0) + 1
        handlers = [{"event": event, "source": source} for event, source in control.handlers]
        if as_json:
            named = {"number": number, "frame": control.frame, "element": control.tag, "label": control.label}
            actions = [each.in_words() for each in control.actions]
            print_json(named | {"handlers": handlers, "actions": actions})
        element = f"<{control.tag}> {control.label}" + " (in a frame)" * bool(control.frame)
        for index, (event, source) in enumerate(control.handlers):
            heading = ("", "") if index else (str(number), element)
            rows.append([*heading, event, " ".join(source.split())[:_SHOWN_SOURCE]])
    if rows and not as_json:
        print_table(["#", "CONTROL", "EVENT", "HANDLER"], rows, right=["#"])
    write_output(output, rendering.screenshot)
    warn(f"{count_of(len(rendering.controls), 'control')}, outlined in {output}")
