"""How each crawler is started, with its politeness lifted, and how its pages are counted."""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from harness import captured_urls, crawl_command

CONNECTIONS = 100
"""Over all hosts. A single host gets what is usual for the crawler."""


class Contender(NamedTuple):
    program: str
    command: Callable[[Path], list[str]]
    """From a file of seeds."""
    urls: Callable[[Path], set[bytes]]


def wget_command(seeds: Path) -> list[str]:
    """It has one connection, so each host gets a process."""
    crawl = "wget --quiet --recursive --level=inf --page-requisites --delete-after -nd -P $$ --warc-file=$$"
    return ["xargs", "-a", str(seeds), "-n1", f"-P{CONNECTIONS}", "sh", "-c", f'{crawl} "$0" || [ $? = 8 ]']


def _httrack(seeds: Path) -> list[str]:
    connections = min(8 * len(seeds.read_text().split()), CONNECTIONS)
    unlimited = ["--disable-security-limits", "-A0", "-%c0", "-#L10000000", f"-c{connections}"]
    return ["httrack", "--quiet", "--list", str(seeds), "-O", "mirror", "--max-time=60", *unlimited]


def _httrack_urls(folder: Path) -> set[bytes]:
    rows = (folder / "mirror/hts-cache/new.txt").read_bytes().splitlines()[1:]
    return {row.split(b"\t")[7] for row in rows}


def _scrapy(seeds: Path) -> list[str]:
    spider = Path(__file__).with_name("spider.py")
    settings = [
        f"-sCONCURRENT_REQUESTS={CONNECTIONS}",
        "-sHTTPERROR_ALLOW_ALL=1",
        "-sTELNETCONSOLE_ENABLED=0",
    ]
    return ["scrapy", "runspider", str(spider), f"-aseeds={seeds}", "--loglevel=ERROR", *settings]


def installed(browser: str, check: bool) -> dict[str, Contender]:
    def webkeep(seeds: Path) -> list[str]:
        return crawl_command(*seeds.read_text().split(), browser=browser, check=check)

    contenders = {
        "wget": Contender("wget", wget_command, captured_urls),
        "webkeep": Contender(sys.executable, webkeep, captured_urls),
        "HTTrack": Contender("httrack", _httrack, _httrack_urls),
        "Scrapy": Contender("scrapy", _scrapy, lambda folder: set((folder / "urls").read_bytes().split())),
    }
    return {name: contender for name, contender in contenders.items() if shutil.which(contender.program)}
