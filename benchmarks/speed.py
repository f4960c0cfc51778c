"""Times webkeep beside wget, and beside HTTrack and Scrapy if they are on PATH, in alternating runs."""

import argparse
import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from contenders import installed
from hosts import many_hosts

from harness import Cost, generate_site, measure, scratch_folder, served

_TOO_SLOW_TO_REPEAT = 25


@contextmanager
def site_for(options: argparse.Namespace, scratch: Path) -> Iterator[list[str]]:
    if options.hosts:
        with many_hosts(options.hosts, options.pages // options.hosts, latency=0.1) as seeds:
            yield seeds
    else:
        with served(options.site or generate_site(scratch / "site", options.pages)) as site:
            yield [site + "index.html"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--site", type=Path, help="a folder with an index.html; by default a generated site")
    parser.add_argument("--pages", type=int, default=20_000, help="the size of the generated site")
    parser.add_argument("--hosts", type=int, help="spread the pages over this many hosts, which take 100 ms")
    parser.add_argument("--browser", default="never")
    parser.add_argument(
        "--check", action="store_true", help="end with the check of the copy, as crawls usually do"
    )
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()

    contenders = installed(options.browser, options.check)
    costs: dict[str, list[Cost]] = {name: [] for name in contenders}
    urls, sizes = {}, {}
    with scratch_folder() as scratch, site_for(options, scratch) as seeds:
        (scratch / "seeds").write_text("\n".join(seeds) + "\n")
        for _ in range(options.runs):
            for name, contender in contenders.items():
                if name != "wget" and costs[name] and costs[name][0].seconds > _TOO_SLOW_TO_REPEAT:
                    continue
                with scratch_folder() as out:
                    costs[name].append(measure(contender.command(scratch / "seeds"), out))
                    urls[name] = contender.urls(out)
                    sizes[name] = sum(path.stat().st_size for path in out.rglob("*.warc.gz")) / 1e6
    for name, runs in costs.items():
        seconds, cpu, peak = map(statistics.median, zip(*runs, strict=True))
        ratio = statistics.median(run.seconds for run in costs["wget"]) / seconds
        print(f"{name:8}{seconds:7.2f} s{cpu:7.2f} s CPU{peak:5.0f} MB{len(urls[name]):8,} URLs", end="")
        print(f"{sizes[name]:7.1f} MB of WARC{ratio:6.2f} times wget's speed")
    print(f"webkeep missed {len(urls['wget'] - urls['webkeep'])} of wget's URLs")


if __name__ == "__main__":
    main()
