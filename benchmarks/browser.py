"""Times `--browser auto`, watches its memory, and compares its URLs with those of `sample`. Linux only."""

import argparse
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from harness import captured_urls, crawl_command, measure, scratch_folder, served


def megabytes_of(pid: int | str) -> float:
    """Of a process and all below it, with shared pages counted once."""
    total = 0.0
    with suppress(OSError, IndexError):
        total = int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) * 1024 / 1e6
        for task in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(map(megabytes_of, task.read_text().split()))
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("site", type=Path, help="a folder with an index.html")
    parser.add_argument("--copies", type=int, default=4, help="of the site, which are crawled as one")
    options = parser.parse_args()
    with scratch_folder() as root, served(root) as site, scratch_folder() as auto, scratch_folder() as sample:
        for copy in range(options.copies):
            (root / str(copy)).symlink_to(options.site.resolve())
        pages = options.copies * len(list(options.site.rglob("*.html")))
        seeds = [f"{site}{copy}/index.html" for copy in range(options.copies)]
        began, memory = time.monotonic(), []
        with subprocess.Popen(
            crawl_command(*seeds, browser="auto"), cwd=auto, stdout=subprocess.DEVNULL
        ) as crawl:
            while crawl.poll() is None:
                memory.append(megabytes_of(crawl.pid))
                time.sleep(1)
        print(f"auto: {(time.monotonic() - began) / pages:.2f} s a page over {pages:,} pages")
        quarters = [memory[n * len(memory) // 4 : (n + 1) * len(memory) // 4] for n in range(4)]
        print(
            "most memory in each quarter of the run:", ", ".join(f"{max(each):.0f} MB" for each in quarters)
        )
        cost = measure(crawl_command(*seeds, browser="sample"), sample)
        missed = captured_urls(auto) - captured_urls(sample)
        print(f"sample: {cost.seconds / pages:.3f} s a page, missing {len(missed)} URLs", *sorted(missed)[:5])


if __name__ == "__main__":
    main()
