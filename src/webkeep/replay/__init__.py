"""Which capture answers a request, and with what.

It never shows one page in place of another: what is not in the archive is reported as missing.
"""
