"""The options by which commands select captures."""

from typing import Annotated

from typer import Argument, Option

ByUrl = Annotated[str | None, Argument(metavar="TEXT", help="Part of the URL. * stands for anything.")]
ByHost = Annotated[str | None, Option(metavar="NAME", help="A host, with its subdomains.")]
ByStatus = Annotated[str | None, Option(metavar="CODES", help="Such as 200 or 4xx,5xx.")]
ByType = Annotated[str | None, Option("--type", metavar="TYPE", help="Such as html or image.")]
Since = Annotated[str | None, Option(metavar="DATE", help="Such as 2024 or 2024-05-17, in UTC.")]
Until = Annotated[str | None, Option(metavar="DATE", help="The last date to include.")]
ByCrawl = Annotated[str | None, Option(metavar="NAME", help="A crawl, as 'status' names it.")]
