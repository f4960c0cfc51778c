"""The options by which commands select captures."""

from typing import Annotated

from typer import Argument, Option

from webkeep.model.devices import DeviceName

ByUrl = Annotated[
    str | None, Argument(metavar="TEXT", help="Only URLs that contain this text. * stands for anything.")
]
BySite = Annotated[str | None, Option(metavar="HOST", help="Only this host and its subdomains.")]
ByStatus = Annotated[
    str | None, Option(metavar="CODES", help="Only these HTTP statuses, such as 200 or 4xx,5xx.")
]
ByType = Annotated[
    str | None, Option("--type", metavar="TYPE", help="Only this type of file, such as html or image.")
]
Since = Annotated[
    str | None, Option(metavar="DATE", help="The first date to include, such as 2024 or 2024-05-17, in UTC.")
]
Until = Annotated[str | None, Option(metavar="DATE", help="The last date to include.")]
ByCrawl = Annotated[
    str | None, Option(metavar="NAME", help="Only this crawl. 'webkeep status' shows the names.")
]
ByCollection = Annotated[str | None, Option(metavar="NAME", help="Only this collection.")]
ByDevice = Annotated[
    DeviceName | None, Option(help="Only captures that were made as this device.", case_sensitive=False)
]
