"""A pytest plugin that runs one half of the test functions. HALF is 0 or 1."""

import os
import zlib


def pytest_collection_modifyitems(items):
    half = int(os.environ["HALF"])
    items[:] = [e for e in items if zlib.crc32(e.nodeid.partition("[")[0].encode()) % 2 == half]
