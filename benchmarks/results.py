"""Collects measurements and missed targets, and prints tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field

MB = 10**6


@dataclass
class Results:
    measurements: dict = field(default_factory=dict)
    misses: list[str] = field(default_factory=list)

    def at_most(self, what: str, value: float, limit: float) -> None:
        if not value <= limit:
            self.misses.append(f"{what}: {value:.6g}, above the limit of {limit:g}")

    def at_least(self, what: str, value: float, target: float) -> None:
        if not value >= target:
            self.misses.append(f"{what}: {value:.6g}, below the target of {target:g}")


class Table:
    """Prints each row as it arrives, since a row can take minutes."""

    NAME_WIDTH = 32

    def __init__(self, name: str, *headings: str) -> None:
        self.widths = [max(len(heading), 7) for heading in headings]
        print()
        self.add(name, headings)

    def add(self, name: str, cells: Sequence[object]) -> None:
        padded = [str(cell).rjust(width) for cell, width in zip(cells, self.widths, strict=True)]
        print(name.ljust(self.NAME_WIDTH), *padded, sep="  ", flush=True)
