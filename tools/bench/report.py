"""Figures and targets, as Markdown."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

COMPARISONS = {
    "at least": operator.ge,
    "above": operator.gt,
    "at most": operator.le,
    "below": operator.lt,
}


@dataclass(frozen=True)
class Target:
    """A bound on one of piste's figures, as a multiple of another figure."""

    measure: str
    against: str
    ratio: float
    comparison: Literal["at least", "above", "at most", "below"]
    bound: float

    @classmethod
    def in_seconds(cls, measure: str, seconds: float, bound: float) -> "Target":
        return cls(measure, "one second", seconds, "below", bound)

    @property
    def met(self) -> bool:
        return bool(COMPARISONS[self.comparison](self.ratio, self.bound))


@dataclass
class Table:
    title: str
    header: Sequence[str]
    rows: list[Sequence[str]] = field(default_factory=list)

    def __str__(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        return "\n".join([f"### {self.title}", "", *(f"| {' | '.join(x)} |" for x in lines), ""])


# The default bars are almost white.
CHART_STYLE = (
    '%%{init: {"xyChart": {"height": 280}, '
    '"themeVariables": {"xyChart": {"plotColorPalette": "#2563eb"}}}}%%'
)


class Chart(Table):
    """A Mermaid bar for each row, which is a label and a number. The header names the unit."""

    def __str__(self) -> str:
        labels = ", ".join(f'"{label}"' for label, _ in self.rows)
        numbers = [number for _, number in self.rows]
        lines = [
            "xychart-beta horizontal",
            f'title "{self.title}"',
            f"x-axis [{labels}]",
            f'y-axis "{self.header[1]}" 0 --> {max(map(int, numbers))}',
            f"bar [{', '.join(numbers)}]",
        ]
        return "```mermaid\n{}\n{}\n```\n".format(CHART_STYLE, "\n  ".join(lines))


@dataclass
class Findings:
    tables: list[Table]
    targets: list[Target] = field(default_factory=list)


def target_table(targets: Iterable[Target]) -> Table:
    rows: list[Sequence[str]] = [
        [
            target.measure,
            target.against,
            f"{target.ratio:.3g}",
            f"{target.comparison} {target.bound:g}",
            "met" if target.met else "MISSED",
        ]
        for target in targets
    ]
    return Table("Targets", ["piste's", "Against", "Ratio", "Target", "Result"], rows)
