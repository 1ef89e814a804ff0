"""Time test suites alone, under the tracer, and under a profiler that does nothing.

    tracing.py [--python PATH] click==8.5.1 jinja2==3.1.6

That interpreter needs what the tests import. A time is the least of three whole runs.
"""

import argparse
import subprocess
import sys
import time

from restore import PYTEST, stripped

IDLE = "import sys, pytest; sys.setprofile(lambda *_: None); sys.exit(pytest.main(sys.argv[1:]))"


def seconds(command, root, environment):
    start = time.perf_counter()
    subprocess.run(command, cwd=root, env=environment, capture_output=True)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("requirements", nargs="+")
    options = parser.parse_args()
    alone = [options.python, *PYTEST]
    traced = [sys.executable, "-m", "truestub", "trace", "--", *alone]
    idle = [options.python, "-c", IDLE, *PYTEST[2:]]
    for requirement in options.requirements:
        with stripped(requirement) as (root, _, _, environment):
            runs = [
                [seconds(e, root, environment) for e in (alone, traced, idle)] for _ in range(3)
            ]
        plain, ours, floor = map(min, zip(*runs, strict=True))
        print(
            f"{requirement}: {plain:.1f} s; traced {ours / plain:.2f}x; idle {floor / plain:.2f}x"
        )


if __name__ == "__main__":
    main()
