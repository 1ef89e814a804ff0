"""Run the examples in tests/cases/check, which read as a manual of what is found and fixed.

`support.manual` describes their format. In a stub, `#! code, code` ends each line that must have
those findings, and no other line may have any. A block marked `after` is what `--fix` must leave.
"""

import json
import re

import pytest

from support.manual import BLOCK, sections

MARK = re.compile(r" *#! (.*)$", re.MULTILINE)


@pytest.mark.parametrize("section", sections("check"))
def test_section(stubbed, section):
    expected, outputs = [], {}
    for is_output, name, text in BLOCK.findall(section):
        if is_output:
            outputs[name] = text
            continue
        for number, line in enumerate(text.splitlines(), 1):
            if mark := MARK.search(line):
                expected += ((name, number, code) for code in mark[1].split(", "))
        stubbed.write(name, MARK.sub("", text).encode())
    run = stubbed.run("m", "--format=json", "--strict", "--no-verify", *["--diff"] * bool(outputs))
    assert run.returncode in (0, 1), run.stderr
    findings = json.loads(run.stdout)["findings"]
    found = [(each["path"], each["line"], each["code"]) for each in findings]
    assert sorted(found) == sorted(expected), findings
    for _ in range(2) if outputs else ():
        assert stubbed.run("m", "--fix", "--no-verify").returncode in (0, 1)
        assert {name: stubbed.read(name) for name in outputs} == outputs
