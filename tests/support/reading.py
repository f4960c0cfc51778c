"""A reader's view of replay."""

from playwright.sync_api import expect


def content(tab):
    return tab.frame_locator("iframe").frame_locator("iframe")


def until_width(image, width):
    expect(image).to_have_js_property("naturalWidth", width)
