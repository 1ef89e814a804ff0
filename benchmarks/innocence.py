"""Put edits that `--verify mypy` withdrew back alone, and see whether each brings an error.

    innocence.py click==8.5.1 jinja2==3.1.6

The projects are stripped as in restore.py, and mypy is strict. Up to 50 withdrawn edits of each
are drawn at random. An edit is innocent if it brings no error that the result does not have. Edits
that were inferred from a refuted parameter are counted apart: with the parameter bare nothing can
object to them, but their ground is gone.
"""

import contextlib
import io
import itertools
import random
import sys
from collections import Counter
from pathlib import Path

from green import SETTINGS, timed
from restore import PYTEST, stripped
from truestub.annotate.verify.selection import Selection
from truestub.cli import main as truestub

MOST_TRIED = 50
RUNS = {
    "--params": ["--params"],
    "--complete": ["--complete", "--traces", ".truestub/traces"],
}


def tried_alone(flags):
    """In a second run, whose one pass withdraws just what the user is left without."""
    timed(["truestub", "annotate", "--verify=mypy", *flags], Path.cwd(), None)
    select, tallies = Selection.run, []

    def select_and_try(selection, show):
        charges, case, tally = select(selection, show), selection._case, Counter()
        left = case.new_errors(charges.keys()).keys()
        sample = random.Random(0).sample([*charges.items()], min(len(charges), MOST_TRIED))
        tally.update(all=len(charges))
        for edit, charge in sample:
            if charge.ground is edit:
                together = {
                    e for e in charges if e is edit or (edit.group and e.group == edit.group)
                }
                is_innocent = case.new_errors(charges.keys() - together).keys() <= left
                tally.update(withdrawn=1, innocent=is_innocent)
            else:
                tally.update(derived=1)
        tallies.append(tally)
        return charges

    Selection.run = select_and_try
    try:
        with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())):
            truestub(["annotate", "--check", "--verify=mypy", *flags])
    finally:
        Selection.run = select
    return tallies[-1]


def main():
    totals = {name: Counter() for name in RUNS}
    for requirement, (name, flags) in itertools.product(sys.argv[1:], RUNS.items()):
        with stripped(requirement) as (root, package, _, environment), contextlib.chdir(root):
            with (root / "pyproject.toml").open("a") as settings:
                settings.write(SETTINGS["mypy"].format(package.relative_to(root)))
            if "--traces" in flags:
                timed(["truestub", "trace", "--", sys.executable, *PYTEST], root, environment)
            tally = tried_alone([*flags, str(package)])
        print(requirement, name, dict(tally), flush=True)
        totals[name].update(tally)
    for name, t in totals.items():
        print(f"{name}: {t['innocent']} of {t['withdrawn']} innocent; {t['derived']} derived")


if __name__ == "__main__":
    main()
