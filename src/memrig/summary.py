"""The table that a run ends with."""

import shlex
from itertools import groupby

from memrig import printing
from memrig.database import select
from memrig.run_folder import RunFolder

_SCORES = """
    SELECT evaluation, system, protocol, task, condition, metric,
           value, ci_low, ci_high, n, coverage, chance, baseline
    FROM scores WHERE headline
    ORDER BY evaluation, system, protocol DESC, task, condition, metric"""
_PROBLEMS = """
    SELECT evaluation, system, count(*) AS items, problem FROM problems
    GROUP BY ALL ORDER BY items DESC, evaluation, system, problem"""
_HEADER = (
    "task",
    "condition",
    "metric",
    "value",
    "95% interval",
    "n",
    "coverage",
    "chance",
    "trivial",
)
_PROBLEMS_SHOWN = 5


def show_scores(run: RunFolder) -> None:
    for (evaluation, system, protocol), rows in groupby(select(run, _SCORES)[1], lambda r: r[:3]):
        lines = [
            (
                *names,
                _number(value),
                _interval(low, high),
                n,
                _share(coverage),
                *map(_number, floors),
            )
            for *names, value, low, high, n, coverage, floors in ((*r[3:11], r[11:]) for r in rows)
        ]
        printing.table(_HEADER, lines, title=f"{system} on {evaluation}, {protocol} protocol")
    header, problems = select(run, _PROBLEMS)
    if problems:
        title = "Not measured (the view `problems` has every item)"
        printing.table(header, problems[:_PROBLEMS_SHOWN], title)
    print(f"\nResults: {run.database}")
    print(f'Every score: memrig query {shlex.quote(str(run.root))} "SELECT * FROM scores"')


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _interval(low: float | None, high: float | None) -> str:
    return "-" if low is None else f"{low:.3f} to {high:.3f}"


def _share(coverage: float) -> str:
    """Rounded down, so that only a complete cell shows 100%."""
    return f"{int(coverage * 100 + 1e-9)}%"
