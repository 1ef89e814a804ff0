"""What every comparison needs, and where it puts its findings."""

from __future__ import annotations

from collections.abc import Container
from pathlib import Path

from truestub.check.corrections import Correction
from truestub.check.findings import Finding, Site, Tally
from truestub.check.types.bridge import Bridge
from truestub.check.types.reading import Reader


class Context:
    def __init__(self, bridge: Bridge, reader: Reader, checked: Container[Path]) -> None:
        self.bridge = bridge
        self.reader = reader
        self.hierarchy = bridge.hierarchy
        self.index = bridge.index
        self.runtime = bridge.runtime
        self.relations = bridge.relations
        self.checked = checked  # The stubs that get a comparison of their own.
        self.findings: list[Finding] = []
        self.tally = Tally(modules=1)

    def report(
        self,
        site: Site,
        code: str,
        stub: str,
        runtime: str,
        subject: str = "",
        correction: Correction | None = None,
    ) -> None:
        message = (
            f"{'stub' if site.path.suffix == '.pyi' else 'annotation'}: {stub}; runtime: {runtime}"
        )
        self.findings.append(Finding(site, code, message, subject, correction))
