"""Read the pages of examples for `check` and `stub`.

Each `##` section is a project with a module or package `m`. A code block names its file after the
language. A block marked `after` is a whole stub as the command must leave it.
"""

import re
from pathlib import Path

import pytest

BLOCK = re.compile(r"^```\w+ (after )?(\S+)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def sections(folder):
    return [
        pytest.param(section, id=f"{page.stem}: {section.splitlines()[0]}")
        for page in sorted((Path(__file__).parents[1] / "cases" / folder).glob("*.md"))
        for section in page.read_text().split("\n## ")[1:]
    ]
