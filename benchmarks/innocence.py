"""Put each edit that `--verify mypy` withdrew back alone, and see whether it brings an error.

    innocence.py click==8.5.1 jinja2==3.1.6

The projects are stripped as in restore.py, and mypy is strict. An edit is innocent if it brings
no error that the result does not have. Edits that were inferred from a refuted parameter are
counted apart: with the parameter bare nothing can object to them, but their ground is gone.
"""

import contextlib
import io
import sys
from collections import Counter

from green import SETTINGS, timed
from restore import PYTEST, stripped
from truestub.annotate.verify.selection import Selection
from truestub.cli import main as truestub

RUNS = {
    "--params": ["--params"],
    "--complete": ["--complete", "--traces", ".truestub/traces"],
}


def tried_alone(flags):
    """In the last pass, whose withdrawals are those that the user is left with."""
    select, tallies = Selection.run, []

    def select_and_try(selection, show):
        charges, case, tally = select(selection, show), selection._case, Counter()
        left = case.new_errors(charges.keys()).keys()
        for edit, charge in charges.items():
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
    for requirement in sys.argv[1:]:
        with stripped(requirement) as (root, package, _, environment), contextlib.chdir(root):
            with (root / "pyproject.toml").open("a") as settings:
                settings.write(SETTINGS["mypy"].format(package.relative_to(root)))
            timed(["truestub", "trace", "--", sys.executable, *PYTEST], root, environment)
            for name, flags in RUNS.items():
                tally = tried_alone([*flags, str(package)])
                print(requirement, name, dict(tally), flush=True)
                totals[name].update(tally)
    for name, t in totals.items():
        print(f"{name}: {t['innocent']} of {t['withdrawn']} innocent; {t['derived']} derived")


if __name__ == "__main__":
    main()
