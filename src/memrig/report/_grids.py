"""Tables as the page shows them, and their CSV and LaTeX files."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from memrig import records
from memrig.records import Row
from memrig.report import _numbers
from memrig.report._plots import Point
from memrig.report.declarations import Unit
from memrig.tables import write_table

_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    # After the end of a row, LaTeX would read these as its options.
    | {mark: f"{{{mark}}}" for mark in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "−": "$-$",
        "–": "--",
        "′": "$'$",
        "×": r"$\times$",
    }
)


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""  # the interval
    score: int | None = None  # the number of the score whose items it leads to
    note: int | None = None
    is_flagged: bool = False


@dataclass
class Grid:
    stem: str
    caption: str
    header: list[str]
    labels: int = 1  # how many of the first columns hold words
    rows: list[list[Cell]] = field(default_factory=list)
    notes: dict[str, int] = field(default_factory=dict)

    def score_cell(self, score: Row | None, unit: Unit) -> Cell:
        if score is None:
            return Cell("")
        is_partial = score["coverage"] < 1
        lost = f"Coverage {_numbers.coverage(score['coverage'])}." * is_partial
        note = " ".join(filter(None, [lost, _numbers.capital(score["note"] or "")]))
        text, detail = _numbers.number(score["value"], unit), _numbers.interval(score, unit)
        return Cell(text, detail, score["number"], self.footnote(note), is_partial)

    def footnote(self, note: str) -> int | None:
        return self.notes.setdefault(note, len(self.notes) + 1) if note else None

    def export(self, output: Path, table: records.Table, rows: Iterable[Row]) -> None:
        """The CSV file holds the records behind the table, unrounded and in their stored units."""
        columns = table.schema.names
        write_table(output / f"{self.stem}.csv", columns, ([r[c] for c in columns] for r in rows))
        (output / f"{self.stem}.tex").write_bytes(self._latex().encode())

    def _latex(self) -> str:
        def line(cells: Iterable[str]) -> str:
            return " & ".join(cells) + r" \\"

        def written(cell: Cell) -> str:
            detail = rf" {{\scriptsize ({_escaped(cell.detail)})}}" if cell.detail else ""
            return _escaped(cell.text) + detail + (f"$^{{{cell.note}}}$" if cell.note else "")

        alignment = "l" * self.labels + "r" * (len(self.header) - self.labels)
        return "\n".join(
            [
                r"% Needs \usepackage{booktabs}.",
                r"\begin{table}",
                r"\centering",
                rf"\caption{{{_escaped(self.caption)}}}",
                rf"\begin{{tabular}}{{{alignment}}}",
                r"\toprule",
                line(map(_escaped, self.header)),
                r"\midrule",
                *(line(map(written, row)) for row in self.rows),
                r"\bottomrule",
                r"\end{tabular}",
                *(
                    rf"\par{{\footnotesize $^{{{n}}}$ {_escaped(t)}}}"
                    for t, n in self.notes.items()
                ),
                "\\end{table}\n",
            ]
        )


def _escaped(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text).translate(_LATEX)


def by_measure(
    stem: str, caption: str, systems: Sequence[str], points: Sequence[tuple[str, Point]]
) -> Grid:
    """A row for each point, under its heading, and a column for each system."""
    guides = _guides([point for _, point in points])
    grid = Grid(stem, caption, ["", "", *systems, *guides], labels=2)
    for at, (heading, point) in enumerate(points):
        is_repeated = at > 0 and points[at - 1][0] == heading
        grid.rows.append(
            [
                Cell("" if is_repeated else heading),
                Cell(point.label),
                *(grid.score_cell(point.scores.get(system), point.unit) for system in systems),
                *(cells[at] for cells in guides.values()),
            ]
        )
    return grid


def by_system(stem: str, caption: str, systems: Sequence[str], points: Sequence[Point]) -> Grid:
    """A row for each system, in the order of the first point's values."""

    def rank(system: str) -> tuple[bool, float]:
        value = points[0].scores.get(system, {}).get("value")
        return value is None, -(value or 0)

    grid = Grid(stem, caption, ["System", *(point.label for point in points)])
    for system in sorted(systems, key=rank):
        cells = [grid.score_cell(point.scores.get(system), point.unit) for point in points]
        grid.rows.append([Cell(system), *cells])
    grid.rows += [[Cell(guide), *cells] for guide, cells in _guides(points).items()]
    return grid


def _guides(points: Sequence[Point]) -> dict[str, list[Cell]]:
    def spanning(levels: Sequence[float], unit: Unit) -> Cell:
        ends = [_numbers.number(level, unit) for level in (*levels[:1], *levels[-1:])]
        return Cell(" to ".join(dict.fromkeys(ends)))

    def counts(point: Point) -> Cell:
        return spanning(sorted(score["n"] for score in point.scores.values()), Unit(0))

    guides = {
        "People": [spanning([] if p.people is None else [p.people], p.unit) for p in points],
        "Chance": [spanning(p.levels("chance"), p.unit) for p in points],
        "Trivial": [spanning(p.levels("baseline"), p.unit) for p in points],
        "n": [counts(p) for p in points],
    }
    return {name: cells for name, cells in guides.items() if any(cell.text for cell in cells)}
