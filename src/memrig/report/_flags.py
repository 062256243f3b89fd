"""What a reader should know before comparing any two numbers."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow.compute as pc

from memrig import records
from memrig.errors import listing
from memrig.report import _numbers
from memrig.report._provenance import flattened
from memrig.report._results import Evaluation, Results, grouped

# Settings of a system that change what it is asked, or how it may answer.
_TERMS = (
    *("max_tokens", "reasoning", "reasoning_effort"),
    *("chat_template_options", "processor_options", "extra_body"),
)


@dataclass(frozen=True)
class Flag:
    kind: str
    text: str


def flags(results: Results) -> Iterator[Flag]:
    for evaluation in results.evaluations:
        yield from _coverage(evaluation)
        yield from _unusable_replies(evaluation)
        yield from _cautions(evaluation)
        yield from _differing_systems(evaluation, results)
    for same in grouped(results.evaluations, lambda evaluation: evaluation.benchmark).values():
        yield from _differing_evaluations(same)


def _coverage(evaluation: Evaluation) -> Iterator[Flag]:
    for system, scores in grouped(evaluation.scores, lambda score: score["system"]).items():
        if partial := [score["coverage"] for score in scores if score["coverage"] < 1]:
            yield Flag(
                "Incomplete coverage",
                f"{system} on {evaluation.title}: {len(partial):,} of {len(scores):,} scores rest "
                f"on only some of their items, the lowest on {_numbers.coverage(min(partial))}.",
            )


def _unusable_replies(evaluation: Evaluation) -> Iterator[Flag]:
    for system in evaluation.systems:
        table = records.RESPONSES.read(
            [evaluation.tables], evaluation=evaluation.name, system=system
        )
        counts = {c["values"]: c["counts"] for c in pc.value_counts(table["outcome"]).to_pylist()}
        kinds = [kind for kind in ("unparsed", "truncated", "refused") if kind in counts]
        if kinds:
            is_judged = table["judge"].null_count < len(table)
            yield Flag(
                "Replies without an answer",
                f"{'The judge of ' * is_judged}{system} on {evaluation.title}: "
                f"{', '.join(f'{counts[kind]:,} {kind}' for kind in kinds)}, "
                f"of {len(table):,} in all.",
            )


def _cautions(evaluation: Evaluation) -> Iterator[Flag]:
    for phrase, caution in evaluation.presentation.cautions.items():
        noted = sorted({s["system"] for s in evaluation.scores if phrase in (s["note"] or "")})
        if noted:
            yield Flag("Caution", f"{listing(noted)} on {evaluation.title}: {caution}")


def _differing_systems(evaluation: Evaluation, results: Results) -> Iterator[Flag]:
    terms = []
    for system in evaluation.systems:
        settings = results.config.get("systems", {}).get(system, {})
        terms.append(flattened({key: settings[key] for key in _TERMS if settings.get(key)}))
    if keys := _differences(terms):
        yield Flag(
            "Differing protocols",
            f"The systems on {evaluation.title} were not asked alike. They differ in {keys}.",
        )


def _differing_evaluations(same: Sequence[Evaluation]) -> Iterator[Flag]:
    names, own = listing(evaluation.name for evaluation in same), ("name", "systems", "protocols")
    settings = [{k: v for k, v in e.settings.items() if k not in own} for e in same]
    if keys := _differences([flattened(each, json.dumps) for each in settings]):
        yield Flag(
            "Differing protocols",
            f"The evaluations {names} differ in {keys}. Their scores are not comparable.",
        )


def _differences(settings: Sequence[dict[str, str]]) -> str:
    keys = sorted({key for each in settings for key in each})
    return listing(key for key in keys if len({each.get(key) for each in settings}) > 1)
