"""Results as netCDF files. docs/format.md specifies the format, which is kept for good.

A file holds the user's units and the public names, never working coordinates or class names. Each
module here writes one part of it and reads that part back.
"""
