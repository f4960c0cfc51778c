"""Shows whether time per URL and memory stay flat as a crawl grows, and what a large download costs."""

import argparse
import os

from harness import crawl_command, generate_site, measure, scratch_folder, served


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, nargs="+", default=[20_000, 1_000_000])
    for pages in parser.parse_args().pages:
        with scratch_folder() as scratch, served(generate_site(scratch / "site", pages)) as site:
            os.sync()  # Or the crawl's own syncs would wait for the site to be written out.
            cost = measure(crawl_command(site + "index.html"), scratch)
        wall, cpu = (seconds / pages * 1e6 for seconds in cost[:2])
        print(
            f"{pages:>9,} pages: {wall:.0f} \u00b5s a URL, {cpu:.0f} of CPU, {cost.peak_megabytes:.0f} MB",
            flush=True,
        )

    with scratch_folder() as scratch, served(scratch) as site:
        with (scratch / "large.bin").open("wb") as file:
            file.writelines(os.urandom(1_000_000) for _ in range(1000))
        cost = measure(crawl_command(site + "large.bin"), scratch)
    print(f"A 1 GB download: {cost.seconds:.1f} s, {cost.peak_megabytes:.0f} MB")


if __name__ == "__main__":
    main()
