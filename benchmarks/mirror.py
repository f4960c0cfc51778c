"""Times a mirror's export against wget's crawl, and measures its memory at ten times the size."""

import argparse
import shutil
from pathlib import Path

from contenders import wget_command

from harness import WEBKEEP, crawl_command, measure, scratch_folder, served


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("site", type=Path, help="a folder with an index.html")
    site = parser.parse_args().site
    for copies in (1, 10):
        with scratch_folder() as root, scratch_folder() as out:
            for copy in range(copies):
                shutil.copytree(site, root / str(copy), ignore_dangling_symlinks=True)
                for page in (root / str(copy)).rglob("*.html"):
                    # Or the copies would be stored once.
                    page.write_bytes(page.read_bytes() + b"<!-- %d -->" % copy)
            (root / "index.html").write_text(
                "".join(f"<a href={n}/index.html>{n}</a>" for n in range(copies))
            )
            with served(root) as url:
                if copies == 1:
                    (out / "seeds").write_text(url)
                    print(f"wget's crawl: {measure(wget_command(out / 'seeds'), out).seconds:.1f} s")
                measure(crawl_command(url), out)
            cost = measure([*WEBKEEP, "export", "mirror", "mirror", "-a", "archive"], out)
            pages = sum(1 for _ in (out / "mirror").rglob("*.html"))
            print(f"Export of {pages:,} pages: {cost.seconds:.1f} s, {cost.peak_megabytes:.0f} MB")


if __name__ == "__main__":
    main()
