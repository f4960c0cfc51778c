"""Times webkeep against wget on one site, in alternating runs."""

import argparse
import statistics
from pathlib import Path

from harness import Cost, captured_urls, crawl_command, generate_site, measure, scratch_folder, served

WGET = [
    "wget",
    "--quiet",
    "--recursive",
    "--level=inf",
    "--page-requisites",
    "--delete-after",
    "-nd",
    "--warc-file=site",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--site", type=Path, help="a folder with an index.html; by default a generated site")
    parser.add_argument("--pages", type=int, default=20_000, help="the size of the generated site")
    parser.add_argument("--browser", default="never")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()

    costs: dict[str, list[Cost]] = {"wget": [], "webkeep": []}
    urls, sizes = {}, {}
    with scratch_folder() as scratch, served(options.site or generate_site(scratch, options.pages)) as site:
        start = site + "index.html"
        for _ in range(options.runs):
            for name, command in (
                ("wget", [*WGET, start]),
                ("webkeep", crawl_command(start, options.browser)),
            ):
                with scratch_folder() as out:
                    costs[name].append(measure(command, out))
                    urls[name] = captured_urls(out)
                    sizes[name] = sum(path.stat().st_size for path in out.rglob("*.warc.gz")) / 1e6
    for name, runs in costs.items():
        seconds, cpu, peak = map(statistics.median, zip(*runs, strict=True))
        print(f"{name:8}{seconds:7.2f} s{cpu:7.2f} s CPU{peak:5.0f} MB", end="")
        print(f"{len(urls[name]):8,} URLs{sizes[name]:7.1f} MB of WARC")
    ratios = [theirs.seconds / ours.seconds for theirs, ours in zip(*costs.values(), strict=True)]
    missed = urls["wget"] - urls["webkeep"]
    print(f"{statistics.median(ratios):.2f} times wget's speed, missing {len(missed)} of its URLs")


if __name__ == "__main__":
    main()
