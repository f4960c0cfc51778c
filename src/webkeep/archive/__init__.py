"""An archive is a folder of WARC files and a catalog of what they hold.

The WARC files are the truth: the catalog's captures can always be rebuilt from them. A capture
enters the catalog only once its record is safely on disk.
"""
