"""Aggregates values into scores, and compares every two systems on the items that they share."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path

from memrig import records, stats
from memrig.benchmarks.base import Item, Measured, Value
from memrig.config import Evaluation
from memrig.item_rows import read_items
from memrig.plan import Plan
from memrig.records import Row


def run(plan: Plan, job: str, output: Path) -> None:
    scores: list[Row] = []
    comparisons: list[Row] = []
    published: dict[str, list[Row]] = {}
    for name, evaluation in plan.config.evaluations.items():
        benchmark = evaluation.settings.benchmark()
        place = {"evaluation": name, "benchmark": evaluation.benchmark_name}
        items = read_items(plan.assembled(evaluation), name)
        measured = {s: _measured(plan, evaluation, s, items) for s in evaluation.settings.systems}
        scores += [
            {**place, "system": system, **vars(score), **_columns(score.estimate)}
            for system in measured
            for score in benchmark.score(measured[system])
        ]
        comparisons += [place | row for row in _comparisons(measured, benchmark.compared)]
        published[evaluation.benchmark_name] = [place | vars(row) for row in benchmark.published()]
    records.SCORES.write(output, scores)
    records.COMPARISONS.write(output, comparisons)
    records.PUBLISHED.write(output, (row for rows in published.values() for row in rows))


def _measured(
    plan: Plan, evaluation: Evaluation, system: str, items: Sequence[Item]
) -> list[Measured]:
    values = defaultdict(list)
    for r in records.VALUES.rows(
        plan.outputs("measure"), evaluation=evaluation.name, system=system
    ):
        values[r["item_id"]].append(Value(r["metric"], r["value"], r["repeat"], r["problem"]))
    return [Measured(item, tuple(values[item.item_id])) for item in items]


def _columns(estimate: stats.Estimate) -> Row:
    return {
        "value": estimate.value,
        "ci_low": estimate.low,
        "ci_high": estimate.high,
        "n": estimate.n,
    }


def _comparisons(measured: dict[str, list[Measured]], metrics: Sequence[str]) -> list[Row]:
    rows = [
        {"system": first, "other_system": second, **row}
        for first, second in combinations(sorted(measured), 2)
        for row in _differences(measured[first], measured[second], metrics)
    ]
    tested = [row for row in rows if row["p_value"] is not None]
    for row, corrected in zip(tested, stats.holm([row["p_value"] for row in tested]), strict=True):
        row["p_holm"] = corrected
    return rows


def _differences(
    first: Sequence[Measured], second: Sequence[Measured], metrics: Sequence[str]
) -> Iterator[Row]:
    cells = defaultdict(list)
    for ours, theirs in zip(first, second, strict=True):
        item = ours.item
        others = {(value.metric, value.repeat): value.value for value in theirs.values}
        for value in ours.values:
            other = others.get((value.metric, value.repeat))
            if value.metric in metrics and value.value is not None and other is not None:
                cluster = item.cluster or f"{item.item_id}#{value.repeat}"
                key = (item.protocol, item.task, item.condition, value.metric)
                cells[key].append((value.value, other, cluster))
    for key, pairs in cells.items():
        difference = stats.paired_difference(*zip(*pairs, strict=True))
        names = dict(zip(("protocol", "task", "condition", "metric"), key, strict=True))
        yield {**names, **_columns(difference), "p_value": difference.p_value}
