"""A long run of mixed calls with random delays. It fails on a wrong value, a hang, or growth."""

import argparse
import time

import refdist as dist
from support.soak import soak

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=10**6)
    parser.add_argument("--ranks", type=int, default=2)
    options, began = parser.parse_args(), time.monotonic()
    growth = max(dist.spawn(soak, options.ranks, (options.calls,), timeout=3600))
    print(f"{options.calls:,} calls on each of {options.ranks} ranks", end=" ")
    print(f"in {time.monotonic() - began:.0f} s; memory grew by at most {growth:.1f} MiB")
