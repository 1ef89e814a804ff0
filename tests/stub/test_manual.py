"""Run the examples in tests/cases/stub. `support.manual` describes their format."""

import pytest

from support.manual import BLOCK, sections


@pytest.mark.parametrize("section", sections("stub"))
def test_section(unstubbed, section):
    expected = {}
    for is_output, name, text in BLOCK.findall(section):
        if is_output:
            expected[name] = text
        else:
            unstubbed.write(name, text.encode())
    run = unstubbed.run("m", "--output=out", "--no-verify")
    assert run.returncode == 0, run.stdout + run.stderr
    out = unstubbed.root / "out"
    assert {p.relative_to(out).as_posix(): p.read_text() for p in out.rglob("*.pyi")} == expected
