"""An export happens whole or not at all, and leaves nothing behind."""

import re
import resource
import signal
from pathlib import Path

import pytest

from webkeep import Archive, WebkeepError
from webkeep.export.destination import new_file
from webkeep.export.mirror import MirrorSettings, export_mirror
from webkeep.export.staging import DRAFT, replacing

from support.archives import webkeep
from support.killing import killed_at_each_step
from support.site import links
from support.warcs import fill, response

SITE = "http://site.test/"
OWN_FILES = {".git/HEAD": b"ref", "CNAME": b"site.test", "docs/notes.txt": b"mine"}
SETUP = """
from pathlib import Path
from webkeep.archive.archive import Archive
from webkeep.export.mirror import MirrorSettings, export_mirror
from webkeep.export.destination import new_file
"""


def export(archive, destination, **settings):
    with Archive(archive) as opened:
        export_mirror(opened, destination, MirrorSettings(start=SITE, **settings))


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def shown(folder):
    return {name: content for name, content in contents(folder).items() if not name.startswith(DRAFT)}


def site_of(archive, edition, *paths):
    pages = [response(SITE + path, f"{edition} {links('/')}") for path in paths]
    fill(archive, response(SITE, edition + links(*paths, "same")), response(SITE + "same", "same"), *pages)
    return archive


@pytest.fixture
def old(tmp_path):
    return site_of(tmp_path / "old", "old", "docs/a", "dropped/page")


@pytest.fixture
def new(tmp_path):
    return site_of(tmp_path / "new", "new", "docs/a", "docs/b", "added/page")


@pytest.fixture
def mirror(old, tmp_path):
    export(old, tmp_path / "mirror")
    return tmp_path / "mirror"


def add_own_files(mirror):
    for name, content in OWN_FILES.items():
        (mirror / name).parent.mkdir(exist_ok=True)
        (mirror / name).write_bytes(content)


@pytest.mark.parametrize("stop", [signal.SIGKILL, pytest.param(signal.SIGTERM, marks=pytest.mark.thorough)])
def test_a_mirror_works_wherever_its_export_is_killed(mirror, new, stop):
    if stop == signal.SIGTERM:
        add_own_files(mirror)
    before, force = contents(mirror), stop == signal.SIGTERM
    job = f"export_mirror(Archive({str(new)!r}), Path('.'), MirrorSettings(start={SITE!r}, force={force}))"
    *killed, finished = killed_at_each_step(mirror, SETUP, job, stop)
    after = contents(finished)
    assert "dropped/page/index.html" in before.keys() - after.keys()
    assert not force or OWN_FILES.items() <= after.items()
    for copy in killed:
        left = shown(copy)
        assert left in (before, after) or stop == signal.SIGKILL
        assert all(content in (before.get(name), after.get(name)) for name, content in left.items())
        reached = ["index.html"]
        for name in reached:
            for link in re.findall(r'href="([^"]*)"', left[name].decode()):
                target = (copy / name).parent.joinpath(link).resolve().relative_to(copy).as_posix()
                reached += [target] * (target not in reached)
        with pytest.raises(InterruptedError), replacing(copy):
            raise InterruptedError
        assert contents(copy) in (before, after)
        assert not (copy / DRAFT).exists()


def test_a_half_replaced_mirror_is_named_by_verify_and_needs_no_force(mirror, new, monkeypatch):
    replace = Path.replace

    def fail_at_the_index(path, target):
        if target == mirror / "index.html":
            raise PermissionError
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", fail_at_the_index)
    with pytest.raises(WebkeepError):
        export(new, mirror)
    monkeypatch.undo()
    assert "cut off" in webkeep("verify", "--mirror", mirror, "-a", new).stderr
    export(new, mirror)
    export(new, mirror.with_name("afresh"))
    assert contents(mirror) == contents(mirror.with_name("afresh"))


def test_an_export_without_room_changes_nothing(mirror, new, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    fill(new, response(SITE + "large.png", b"x" * 200_000, media_type="image/png"))
    before = contents(mirror)
    for destination in (mirror, tmp_path / "first/mirror"):
        done = webkeep("export", "mirror", destination, "-a", new, preexec_fn=limit)
        assert (done.returncode, f"Cannot write {destination / 'large.png'}" in done.stderr) == (1, True)
    assert contents(mirror) == before
    assert not (mirror / DRAFT).exists()
    assert not (tmp_path / "first").exists()


def test_an_archive_that_has_lost_a_file_does_not_take_it_from_the_mirror(mirror, old):
    fill(old, response(SITE + "docs/a", "later", date="2021-01-01"))
    with Archive(old) as opened:
        (old / "warcs" / opened.find(SITE + "docs/a").file).unlink()
    before = contents(mirror)
    with pytest.raises(WebkeepError, match="earlier mirror was kept"):
        export(old, mirror)
    assert contents(mirror) == before


def test_the_folder_itself_its_link_and_its_unchanged_files_stay(mirror, new, tmp_path):
    (link := tmp_path / "link").symlink_to(mirror)
    kept = [mirror, mirror / "same/index.html"]
    before = [path.stat().st_ino for path in kept]
    export(new, link)
    assert (link.is_symlink(), [path.stat().st_ino for path in kept]) == (True, before)
    assert b"new" in (mirror / "index.html").read_bytes()


def test_a_name_may_change_from_a_file_to_a_folder_and_back(tmp_path):
    for files in ({"a": b"1", "B": b"1"}, {"a/b": b"2", "b": b"2"}, {"a": b"3"}):
        with replacing(tmp_path) as draft:
            for name, content in files.items():
                draft.write(name, [content])
        assert {name: each for name, each in contents(tmp_path).items() if name[0] != "_"} == files


@pytest.mark.parametrize("own", ["added", "docs/b/index.html/notes.txt"])
def test_a_user_s_file_in_the_way_stops_the_export_before_it_changes_anything(mirror, new, own):
    (mirror / own).parent.mkdir(parents=True, exist_ok=True)
    (mirror / own).write_text("mine")
    before = contents(mirror)
    with pytest.raises(WebkeepError, match="Move it first"):
        export(new, mirror, force=True)
    assert contents(mirror) == before


def test_a_second_export_leaves_a_running_one_alone(mirror, new):
    with replacing(mirror) as draft:
        draft.write("index.html", [b"first"])
        with pytest.raises(WebkeepError, match="Another export"):
            export(new, mirror)
    assert (mirror / "index.html").read_bytes() == b"first"


def test_the_drafts_of_killed_exports_are_cleared_and_no_others(tmp_path):
    (folder := tmp_path / "out").mkdir()
    for name in (".b.wacz.123.part", ".download.123.part"):
        (folder / name).touch()
    for copy in killed_at_each_step(folder, SETUP, "with new_file(Path('a.wacz'), False): pass"):
        with new_file(copy / "running.wacz", False), new_file(copy / "b.wacz", False):
            pass
        assert set(contents(copy)) - {"a.wacz"} == {"running.wacz", "b.wacz", ".download.123.part"}
