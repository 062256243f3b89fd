"""The table that a run ends with."""

import shlex
from itertools import groupby
from typing import Any

from memrig import printing
from memrig.database import select
from memrig.run_folder import RunFolder

_SCORES = """
    SELECT * FROM scores WHERE headline
    ORDER BY evaluation, system, protocol DESC, task, condition, metric"""
_PROBLEMS = """
    SELECT evaluation, system, count(*) AS items, problem FROM problems
    GROUP BY ALL ORDER BY items DESC, evaluation, system, problem"""
_HEADER = (
    *("task", "condition", "metric", "value", "95% interval"),
    *("n", "coverage", "chance", "trivial", ""),
)
_PROBLEMS_SHOWN = 5


def show_scores(run: RunFolder) -> None:
    columns, rows = select(run, _SCORES)
    scores = [dict(zip(columns, row, strict=True)) for row in rows]
    for title, group in groupby(scores, _title):
        notes: dict[str, str] = {}
        printing.table(_HEADER, [_line(score, notes) for score in group], title)
        for note, mark in notes.items():
            print(mark, printing.plain(note))
    columns, problems = select(run, _PROBLEMS)
    if problems:
        title = "Not measured (the view `problems` has every item)"
        printing.table(columns, problems[:_PROBLEMS_SHOWN], title)
    print()
    if run.root.is_dir():  # and not a bundle
        print(f"Results: {run.database}\nReport:  {run.report / 'index.html'}")
    print(f'Every score: memrig query {shlex.quote(str(run.root))} "SELECT * FROM scores"')


def _title(score: dict[str, Any]) -> str:
    return f"{score['system']} on {score['evaluation']}, {score['protocol']} protocol"


def _line(score: dict[str, Any], notes: dict[str, str]) -> tuple[object, ...]:
    """Adds the score's note, if it has one, to the footnotes."""
    low, high = score["ci_low"], score["ci_high"]
    return (
        *(score["task"], score["condition"], score["metric"], _number(score["value"])),
        "-" if low is None else f"{_number(low)} to {_number(high)}",
        score["n"],
        f"{int(score['coverage'] * 100 + 1e-9)}%",  # rounded down: only a whole cell shows 100%
        _number(score["chance"]),
        _number(score["baseline"]),
        score["note"] and notes.setdefault(score["note"], f"[{len(notes) + 1}]"),
    )


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.{1 if abs(value) >= 10 else 3}f}"
