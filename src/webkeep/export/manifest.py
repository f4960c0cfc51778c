"""Checks a WACZ file against its manifest, and the manifest against its signature."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from webkeep.export.signatures import signer_of
from webkeep.model.json_input import parse_json
from webkeep.warc import digests
from webkeep.warc.packages import ZIP_ERRORS, Package

MANIFEST, DIGEST = "datapackage.json", "datapackage-digest.json"
_LARGEST = 64_000_000


@dataclass
class Checked:
    manifest: dict[str, Any] = field(default_factory=dict)
    is_signed: bool = False
    signer: str | None = None
    """In words, if the signature holds and no file was altered."""
    problems: list[str] = field(default_factory=list)


def check_package(package: Package) -> Checked:
    """A ZIP file without a manifest promises nothing."""
    checked, names = Checked(), Counter(each for each in package.namelist() if not each.endswith("/"))
    if not names.keys() & {MANIFEST, DIGEST}:
        return checked
    checked.is_signed = DIGEST in names  # Until that file has been read, it may be.
    try:
        stated = parse_json(_read(package, DIGEST)) if DIGEST in names else {}
        checked.is_signed = bool(stated.get("signedData"))
        digest = "sha256:" + hashlib.sha256(text := _read(package, MANIFEST)).hexdigest()
        checked.manifest = dict(parse_json(text))
        listed = {each["path"]: _hash_of(each) for each in checked.manifest.get("resources", ())}
    except (ValueError, TypeError, LookupError, AttributeError, *ZIP_ERRORS):
        checked.problems.append(f"its {MANIFEST} or {DIGEST} is missing or damaged")
        return checked
    signer = signer_of(stated["signedData"], digest) if checked.is_signed else None
    if stated.get("hash", digest) != digest:
        checked.problems.append(f"{MANIFEST} was altered")
    elif checked.is_signed and not signer:
        checked.problems.append(f"its signature is not valid, so {MANIFEST} or the signature was altered")
    for path, declared in listed.items():
        if path not in names:
            checked.problems.append(f"{path} was removed")
        elif checked.is_signed and not digests.normalize(declared):
            checked.problems.append(f"{path} is listed with no known kind of hash, so it is not signed")
        elif not _holds(package, path, declared):
            checked.problems.append(f"{path} was altered")
    expected = {*listed, MANIFEST, DIGEST}
    added = [each for each in names if names[each] > 1 or each not in expected]
    checked.problems += [f"{each} was added after it was signed" for each in added if checked.is_signed]
    checked.signer = None if checked.problems else signer
    return checked


def _hash_of(resource: dict[str, Any]) -> str:
    """Early versions of the format kept it in `stats`, and a bare one is MD5."""
    declared = str(resource.get("hash") or resource.get("stats", {}).get("hash", ""))
    return declared if ":" in declared else f"{resource.get('hashing', 'md5')}:{declared}"


def _holds(package: Package, path: str, declared: str) -> bool:
    check = digests.Check(declared)
    try:
        with package.open(path) as member:
            while chunk := member.read(1 << 20):
                check.update(chunk)
    except ZIP_ERRORS:
        return False
    return check.holds


def _read(package: Package, path: str) -> bytes:
    with package.open(path) as member:
        return member.read(_LARGEST)
