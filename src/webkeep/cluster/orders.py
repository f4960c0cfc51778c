"""All that a node on another machine needs to run a crawl, with the content of the files that it names."""

import json
import zlib
from dataclasses import asdict, astuple, dataclass
from pathlib import Path

from webkeep import encryption
from webkeep.crawl.inputs.seeds import Seeds
from webkeep.crawl.inputs.sign_in import SignIn
from webkeep.model.cookies import Cookie
from webkeep.model.exchange import Zone
from webkeep.model.logins import Login
from webkeep.model.seed import Seed
from webkeep.model.settings import Settings
from webkeep.model.textfile import read_text


@dataclass(frozen=True, repr=False)
class Order:
    seeds: Seeds
    settings: Settings
    login: Login


def encrypted_order(seeds: Seeds, settings: Settings, sign_in: SignIn, key: bytes) -> bytes:
    of_this_machine = {"login": None, "cookies": None, "browser_path": None, "ca_file": None}
    of_this_machine |= dict.fromkeys(("flows", "block_lists"))
    order = {
        "seeds": list(map(astuple, seeds.given)),
        "settings": asdict(settings) | of_this_machine,
        "cookies": sign_in.cookies,
        "storage": sign_in.storage,
        "flows": [(Path(path).name, read_text(path)) for path in settings.flows],
        "block_lists": [read_text(path, is_lenient=True) for path in settings.block_lists],
        "authorities": settings.ca_file and read_text(settings.ca_file, is_lenient=True),
    }
    return encryption.boxed(key, zlib.compress(json.dumps(order).encode()))


def open_order(box: bytes, key: bytes, scratch: Path, browser_path: Path | None) -> Order:
    """Its files are written to `scratch`."""
    order = json.loads(zlib.decompress(encryption.unboxed(key, box)))

    def written(number: int, name: str, text: str) -> Path:
        (scratch / str(number)).mkdir()
        (path := scratch / str(number) / Path(name).name).write_text(text, "utf-8")
        return path

    here = {
        "flows": [written(number, *flow) for number, flow in enumerate(order["flows"], 1)],
        "block_lists": [
            written(-number, "list.txt", text) for number, text in enumerate(order.get("block_lists", ()), 1)
        ],
        "ca_file": order["authorities"] and written(0, "authorities.pem", order["authorities"]),
        "browser_path": browser_path,
    }
    settings = Settings(**order["settings"] | here)
    seeds = [
        Seed(url, fallback, login, route, Zone(reach))
        for url, fallback, login, route, reach in order["seeds"]
    ]
    login = Login([Cookie(*cookie) for cookie in order["cookies"]], order["storage"])
    return Order(Seeds(seeds, settings.headers, settings.user), settings, login)
