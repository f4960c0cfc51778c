"""Takes an archive elsewhere: as a static mirror, a WARC or a WACZ file. Also the tools for loose WARC files.

`extent` and `other_sites` decide which part of the archive a mirror has. It is then made in two passes.
`snapshot` picks the captures and `names` gives each a path, in a `plan` on disk.
Then `mirror` writes each file, through `page`, `markup` and `resources`, which ask `links` for paths.
"""
