"""Chromium, and the gateway through which all its traffic goes.

Each tab has a gateway of its own, so every request is known to belong to one page. The gateway answers
from a `Source`, which is what makes a crawl, a verification or a patch. All of this runs on an event
loop of its own, since Playwright and libcurl need different kinds of loop on Windows.
"""
