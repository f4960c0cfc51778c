"""How does a site publish for phones? After MobileFinder, by McCown, Yarbrough and Enlow (D-Lib, 2015).

`finder` decides, from what a `Web` lets it see. `job` runs it outside a crawl.
"""
