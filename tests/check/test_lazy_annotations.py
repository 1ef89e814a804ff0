"""From Python 3.14, annotations are computed when first read. `ci/pythons` adds such a Python."""

import pytest

from support.drift import PYTHONS, version_of


@pytest.mark.parametrize("python", PYTHONS)
def test_annotations_are_read_although_some_of_their_names_do_not_exist(stubbed, python):
    future = "from __future__ import annotations" * (version_of(python) < (3, 14))
    stubbed.write(
        "m.py",
        f"""
        {future}
        from dataclasses import dataclass
        from typing import TYPE_CHECKING, List, Optional

        if TYPE_CHECKING:
            from fractions import Fraction

        late: Optional[Fraction]
        size: int

        @dataclass
        class Share:
            part: Fraction
            names: List[str]

        def split(whole: Fraction | int, count: int) -> List[Fraction] | None: ...
        """,
    )
    true = """
        from dataclasses import dataclass
        from fractions import Fraction

        late: Fraction | None
        size: int

        @dataclass
        class Share:
            part: Fraction
            names: list[str]

        def split(whole: Fraction, count: int) -> list[Fraction] | None: ...
        """
    stubbed.write("m.pyi", true)
    assert stubbed.findings("m", "--python", python) == []
    wrong = (
        true.replace(": Fraction", ": bytes").replace(": int", ": str").replace("[str]", "[int]")
    )
    stubbed.write(
        "m.pyi", wrong.replace("bytes | None", "bytes").replace("[Fraction] | None", "[str]")
    )
    assert [symbol for symbol, _ in stubbed.findings("m", "--python", python)] == [
        *("m.late", "m.size", "m.Share.part", "m.Share.names"),
        *["m.split"] * 3,
    ]
