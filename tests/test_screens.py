"""A reader on any screen sees the pictures that scripts pick."""

import re

from webkeep import Archive
from webkeep.replay.matcher import Wanted
from webkeep.replay.sizes import in_another_size

from support.archives import held
from support.reading import content, until_width
from support.site import picture, scripted
from support.warcs import fill, response

A = "http://a.test"
PICTURES = {
    "/quay_640.png": 640,
    "/quay_1280.png": 1280,
    "/cut/640x360/boat.png": 640,
    "/i.png?id=7&w=900": 500,
    "/pin@2x.png": 50,
    "/dot.png": 9,
    "/photo/120.png": 300,
    "/slide7.png": 7,
    "/user/64.png": 64,
    "/user/503.png": 64,
    **{f"/tiles/9/{x}/3.png": 256 for x in (256, 257)},
}


def test_only_a_picture_is_answered_in_another_size_and_only_by_a_number_that_is_one(archive):
    shown = (
        response(A + path, picture(width, 360).body, media_type="image/png")
        for path, width in PICTURES.items()
    )
    fill(archive, *shown, response(A + "/list?w=900", "<p>"))
    expected = {
        "/quay_700.png": "/quay_640.png",
        "/quay_1000.5.png": "/quay_1280.png",
        "/cut/320x180/boat.png": "/cut/640x360/boat.png",
        "/i.png?id=7&w=300": "/i.png?id=7&w=900",
        "/pin.png": "/pin@2x.png",
        "/dot-2x.png": "/dot.png",
        **dict.fromkeys(
            (
                "/i.png?id=8&w=900",
                "/photo/121.png",
                "/user/510.png",
                "/slide8.png",
                "/tiles/9/255/3.png",
                "/list?w=300",
            )
        ),
    }
    with Archive(archive) as opened:
        found = {path: in_another_size(opened, Wanted(A + path)) for path in expected}
    assert {path: each and each.url.removeprefix(A) for path, each in found.items()} == expected


def test_pictures_that_a_script_picks_by_the_screen_are_shown_on_another(
    serve, browse, archive, library, chromium
):
    source = """
    const size = innerWidth < 500 ? 'small' : innerWidth > 1400 ? 'large' : 'usual', isDark = matchMedia('(prefers-color-scheme: dark)').matches;
    $('#word').src = `/${size}-${isDark ? 'dark' : 'light'}.png`;
    $('#number').src = `/cut/${document.documentElement.clientWidth * devicePixelRatio}.png`"""

    def any_picture(hit):
        return (
            picture(int(cut[0]) if (cut := re.search(r"\d+", hit.path)) else len(hit.path))
            if ".png" in hit.path
            else None
        )

    site = serve({"/": scripted(source, "<img id=word><img id=number>"), "*": any_picture})
    browse(site.url)
    assert {
        f"/{size}-{scheme}.png" for size in ("small", "usual", "large") for scheme in ("light", "dark")
    } <= held(archive, site)
    site.stop()
    with chromium.new_context(
        viewport={"width": 1500, "height": 900}, device_scale_factor=2, color_scheme="dark"
    ) as context:
        (tab := context.new_page()).goto(f"{library()}/web/{site.url}")
        until_width(content(tab).locator("#word"), len("/large-dark.png"))
        until_width(content(tab).locator("#number"), 1920)
