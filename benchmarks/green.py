"""Take projects without types to a green checker with `trace` and `annotate --complete`.

    green.py [--checker pyright] [--keep DIR] click==8.5.1 bottle==0.13.4

A typed project is stripped first, as in restore.py, which also defines recall and precision.
The checker has no settings but strictness. The time is that of `annotate`, beside one cold run
of the checker on the project as it was before.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from restore import PYTEST, compared, stripped, working

SETTINGS = {
    "mypy": '[tool.mypy]\nfiles = ["{}"]\nstrict = true\nignore_missing_imports = true\n',
    "pyright": '[tool.pyright]\ninclude = ["{}"]\ntypeCheckingMode = "strict"\n',
}


def timed(words, root, environment):
    began, command = time.perf_counter(), [sys.executable, "-m", *words]
    ended = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)
    return ended, time.perf_counter() - began


def errors(checker, root, environment):
    flags = ["--cache-dir=/dev/null"] if checker == "mypy" else ["--pythonpath", sys.executable]
    ended, seconds = timed([checker, *flags], root, environment)
    found = len(re.findall(r"(?m)^.*:\d+.* (?:error|warning): ", ended.stdout))
    return max(found, ended.returncode), seconds


def measure(requirement, checker, keep):
    with stripped(requirement) as (root, package, truth, environment):
        src = package.relative_to(root)
        with (root / "pyproject.toml").open("a") as settings:
            settings.write(SETTINGS[checker].format(src))
        works, (before, cold) = (
            working(root, package, environment),
            errors(checker, root, environment),
        )
        timed(["truestub", "trace", "--", sys.executable, *PYTEST], root, environment)
        flags = ["--traces", ".truestub/traces", "--verify", checker, "--complete", str(src)]
        ended, seconds = timed(["truestub", "annotate", "--format=json", *flags], root, environment)
        if ended.returncode:
            print(ended.stderr or json.loads(ended.stdout)["errors"])
        again = timed(["truestub", "annotate", "--check", *flags], root, environment)[0].returncode
        tally = compared(truth, package)
        tally.update(json.loads(ended.stdout)["summary"]["after"] | {"functions": 0})
        tally.update(before=before, after=errors(checker, root, environment)[0], again=again)
        tally.update(broken=max(0, works - working(root, package, environment)))
        tally.update(seconds=seconds, cold=cold)
        if keep:
            shutil.copytree(root, keep / requirement, dirs_exist_ok=True)
    return tally


def summary(label, t):
    restored = (
        f"recall {t['equal'] / t['sites']:.1%} at {t['equal'] / max(t['written'], 1):.1%}; "
        if t["sites"]
        else ""
    )
    return (
        f"{label}: errors {t['before']} -> {t['after']}; {restored}"
        f"fully typed {t['typed_functions'] / t['functions']:.1%}; "
        f"{100 * t['ignores'] / t['functions']:.1f} ignores per 100 functions; "
        f"broken {t['broken']}; second run {t['again']}; "
        f"{t['seconds']:.0f} s, {t['seconds'] / t['cold']:.1f} times {t['cold']:.1f} s"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--checker", choices=SETTINGS, default="mypy")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the results")
    parser.add_argument("requirements", nargs="+")
    options, total = parser.parse_args(), Counter()
    for requirement in options.requirements:
        tally = measure(requirement, options.checker, options.keep)
        print(summary(requirement, tally), flush=True)
        total.update(tally)
    print(summary("total", total))
    return bool(total["after"] or total["broken"] or total["again"])


if __name__ == "__main__":
    sys.exit(main())
