"""Maps and zoomable pictures."""

import json
import re
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from webkeep.policy.tiles import Tile, area_around, layers_in

from support.libraries import source_of
from support.reading import content
from support.site import Reply, data, picture, script, scripted

MAP = """<link rel=stylesheet href=/leaflet.css><div id=map style=height:400px;width:50%></div><p></p><script src=/leaflet.js></script><script>
const map = L.map('map', { minZoom: 3, maxZoom: 5, attributionControl: false }).setView([0, 0], 3), layers = {};
for (const name of ['roads', 'air']) layers[name] = L.tileLayer(`/${name}/{z}/{x}/{y}.png`).on('load', () => {
  const broken = [...document.querySelectorAll('.leaflet-tile')].filter((tile) => tile.complete && !tile.naturalWidth);
  document.querySelector('p').textContent = `${name} ${map.getZoom()} lacks ${broken.length}` });
layers.roads.addTo(map);
L.control.layers(layers, {}, { collapsed: false }).addTo(map);
for (const n of [1, 2, 3]) L.marker([0, n * 9], { icon: L.divIcon() }).addTo(map).bindPopup('…')
  .on('popupopen', async ({ popup }) => popup.setContent(`<a href=/${await (await fetch(`/buoy${n}.json`)).json()}.html>More</a>`))</script>"""
CANVAS = "for(const x of[3,4])for(const y of[3,4])fetch(`${HOST}/t?x=${x}&y=${y}&z=3`,{mode:'no-cors'})"
TILE = picture(8, 8)


def tile(hit):
    z, x, y = map(int, re.findall(r"\d+", hit.path)) if hit.path.count("/") == 4 else (0, 0, 0)
    return TILE if 3 <= z <= 5 and max(x, y) < 2**z else None


def test_a_real_map_can_be_zoomed_on_each_layer_and_its_popups_lead_on(serve, browse, problems, library, tab):
    style = Reply(re.sub(rb"url\(.*?\)", b"none", source_of("leaflet", "dist/leaflet.css")), "text/css")
    buoys = {f"/buoy{n}.json": data(f"note{n}") for n in (1, 2, 3)} | {
        f"/note{n}.html": f"Note {n}" for n in (1, 2, 3)
    }
    site = serve(
        {"/": MAP, "/leaflet.js": script(source_of("leaflet")), "/leaflet.css": style, **buoys, "*": tile}
    )
    assert browse(site.url).is_complete
    assert set(buoys) <= set(site.paths)
    assert problems() == {}
    site.stop()
    tab.set_viewport_size({"width": 2400, "height": 900})
    tab.goto(f"{library()}/web/{site.url}")
    page = content(tab)
    expect(page.locator("p")).to_have_text("roads 3 lacks 0")
    for control, shown in [("Zoom in", "roads 4"), ("Zoom in", "roads 5"), ("air", "air 5")]:
        page.get_by_label(control).click()
        expect(page.locator("p")).to_have_text(f"{shown} lacks 0")


def test_tiles_stay_within_their_budget_and_on_the_site(serve, proxy_to, browse, problems):
    other = serve({"*": TILE})
    source = CANVAS.replace("${HOST}", "") + ";" + CANVAS.replace("${HOST}", "http://tiles.test")
    site = serve({"/": scripted(source), "/t": TILE})
    proxy = proxy_to({"site.test": site, "tiles.test": other})
    browse("http://site.test/", proxy=proxy.address, max_tiles=30)
    assert (len(site.paths), len(other.paths)) == (1 + 4 + 30, 4)
    assert problems() == {"http://site.test/": ("partial", "its maps have more tiles than --max-tiles")}


@pytest.mark.parametrize(
    "form",
    [
        "https://m.test/v2/{z}/{x}/{y}@2x.png?key=71",
        "https://m.test/vt?x={x}&y={y}&z={z}",
        "https://m.test/wmts?TileMatrix=EPSG%3A3857%3A{z}&TileRow={x}&TileCol={y}",
        "https://m.test/scan7_files/{z}/{x}_{y}.jpg",
        "https://m.test/t/{z:02}/{x:03}/{y:03}.png",
        "https://{s}.m.test/{z}/{x}/{y}.pbf",
    ],
)
def test_a_pyramid_is_known_by_its_addresses(form):
    def address(z, x, y):
        return form.format(z=z, x=x, y=y, s="abc"[(x + y) % 3])

    (layer,) = layers_in(
        [address(5, x, y) for x, y in product((8, 9, 10), (4, 5))] + ["https://m.test/logo1.png"]
    )
    assert layer.address_of(Tile(6, 17, 9)) == address(6, 17, 9)
    assert layer.address_of(Tile(6, -1, 9)) is None


def test_an_album_is_no_pyramid_and_neither_is_a_picture_with_hostile_facts():
    assert layers_in(["https://m.test/p/full/9,/0/default.jpg"], lambda _: b"[" * 200_000) == []
    assert layers_in(f"https://m.test/2023/{month}/{n}.jpg" for month, n in product((1, 2), (1, 2))) == []


def test_a_iiif_picture_has_the_tiles_that_its_viewer_would_ask_for():
    info = json.dumps({"width": 3000, "height": 1500, "tiles": [{"width": 512}]}).encode()
    asked = [
        f"https://m.test/iiif/p1/{each}/0/default.jpg"
        for each in ("0,0,2048,1500/512,", "2048,0,952,1500/238,")
    ]
    (layer,) = layers_in(asked, {"https://m.test/iiif/p1/info.json": info}.get)
    assert [layer.address_of(each) for each in layer.tiles.values()] == asked
    assert layer.address_of(Tile(0, 5, 2)) == "https://m.test/iiif/p1/2560,1024,440,476/440,/0/default.jpg"
    assert (layer.address_of(Tile(0, 6, 0)), layer.address_of(Tile(1, 0, 0))) == (None, None)


@given(st.integers(0, 999), st.integers(0, 999), st.integers(1, 8), st.integers(1, 8), st.integers(-2, 2))
def test_an_area_holds_the_middle_of_each_tile_of_the_view(left, top, width, height, step):
    view = [Tile(10, left + x, top + y) for x, y in product(range(width), range(height))]
    area, scale = area_around(view, step), 2**step
    assert all(
        int((x + 0.5) * scale) in area.columns and int((y + 0.5) * scale) in area.rows for _, x, y in view
    )
