"""A system's memory profile: one picture, and words that claim only what the intervals support."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from memrig.records import Row
from memrig.report import _numbers
from memrig.report._canvas import Style
from memrig.report._drawing import Drawn, draw
from memrig.report._plots import Chooser, Plot, Point
from memrig.report._results import Evaluation, grouped
from memrig.report.declarations import Panel, Pick, Unit


class Verdict(Enum):
    ABOVE = "Better than chance and any trivial strategy tried"
    ABOVE_CHANCE = "Above chance, but not shown to beat a trivial strategy"
    UNDECIDED = "Not shown to beat chance or a trivial strategy"
    BELOW_TRIVIAL = "Worse than a trivial strategy"
    BELOW_CHANCE = "Worse than chance"
    GAMEABLE = "No evidence of memory either way, as a trivial strategy scores perfectly"
    NO_INTERVAL = "Too few independent items for an interval, so no claim"
    NO_YARDSTICK = "Measured, with no chance level to compare with"
    NOT_MEASURED = "Not measured"
    EFFECT = "Effects whose interval excludes zero"
    NO_EFFECT = "Effects whose interval includes zero"


_JUDGED = list(Verdict)[:5]


@dataclass(frozen=True)
class Finding:
    label: str
    value: str
    detail: str
    score: int


@dataclass(frozen=True)
class Account:
    """What one protocol of one evaluation says of a system."""

    evaluation: Evaluation
    protocol: str
    summary: str
    findings: dict[Verdict, list[Finding]]


@dataclass(frozen=True)
class Profile:
    system: str
    stem: str
    style: Style
    accounts: list[Account]
    figure: Drawn | None


def verdict_of(score: Row, unit: Unit) -> Verdict:
    low, high, chance, trivial = (score[c] for c in ("ci_low", "ci_high", "chance", "baseline"))
    yardsticks = [level for level in (chance, trivial) if level is not None]
    if score["value"] is None:
        return Verdict.NOT_MEASURED
    if trivial is not None and trivial == unit.ideal:
        return Verdict.GAMEABLE
    if not yardsticks:
        return Verdict.NO_YARDSTICK
    if low is None or high is None:
        return Verdict.NO_INTERVAL
    if low > max(yardsticks):
        return Verdict.ABOVE
    if chance is not None and high < chance:
        return Verdict.BELOW_CHANCE
    if trivial is not None and high < trivial:
        return Verdict.BELOW_TRIVIAL
    return Verdict.ABOVE_CHANCE if chance is not None and low > chance else Verdict.UNDECIDED


def effect_of(score: Row) -> Verdict:
    if score["value"] is None:
        return Verdict.NOT_MEASURED
    if score["ci_low"] is None or score["ci_high"] is None:
        return Verdict.NO_INTERVAL
    # Equal differences give an interval of no width, which only the p-value can judge.
    is_clear = (score["ci_low"] > 0 or score["ci_high"] < 0) and (score["p_value"] or 0) < 0.05
    return Verdict.EFFECT if is_clear else Verdict.NO_EFFECT


def profile(
    system: str, stem: str, style: Style, evaluations: Sequence[Evaluation], output: Path
) -> Profile:
    accounts, plots = [], []
    for evaluation in [each for each in evaluations if system in each.systems]:
        for protocol in evaluation.by_protocol:
            chooser = Chooser(evaluation, protocol, system)
            own = _plots(evaluation, protocol, chooser)
            plots += own
            judged = [(verdict_of(p.scores[system], p.unit), p) for o in own for p in o.points]
            effects = [p for e in evaluation.presentation.effects for _, p in chooser.matches(e)]
            judged += [(effect_of(point.scores[system]), point) for point in effects]
            groups = grouped(judged, lambda pair: pair[0])
            findings = {
                verdict: [_finding(point, system) for _, point in groups[verdict]]
                for verdict in Verdict
                if verdict in groups
            }
            accounts.append(Account(evaluation, protocol, _summary(findings), findings))
    figure = draw(plots, {system: style}, output, f"figures/profile-{stem}") if plots else None
    return Profile(system, stem, style, accounts, figure)


def _plots(evaluation: Evaluation, protocol: str, chooser: Chooser) -> list[Plot]:
    presentation = evaluation.presentation
    panels = presentation.published_profile if evaluation.people(protocol) else ()
    return chooser.plots(panels or presentation.profile) or chooser.plots(
        _headlines(evaluation, chooser)
    )


def _headlines(evaluation: Evaluation, chooser: Chooser) -> Iterator[Panel]:
    def literal(text: str) -> str:
        return text.replace("{", "{{").replace("}", "}}")

    say = evaluation.presentation.say
    chosen = [place for place, scores in chooser.measures.items() if scores[0]["headline"]]
    for metric, places in grouped(chosen, lambda place: place[2]).items():
        label = evaluation.presentation.metric(metric).label
        picks = [
            Pick(task, re.escape(condition), metric, literal(f"{say(task)}, {say(condition)}"))
            for task, condition, _ in places
        ]
        yield Panel(literal(label), picks)


def _finding(point: Point, system: str) -> Finding:
    score = point.scores[system]
    details = [_numbers.interval(score, point.unit)]
    if point.people is not None:
        details.append(f"people {_numbers.number(point.people, point.unit)}")
    if score["coverage"] < 1:
        details.append(f"coverage only {_numbers.coverage(score['coverage'])}")
    value = _numbers.number(score["value"], point.unit)
    return Finding(point.label, value, "; ".join(filter(None, details)), score["number"])


def _summary(findings: dict[Verdict, list[Finding]]) -> str:
    judged = sum(len(findings.get(verdict, ())) for verdict in _JUDGED)
    above = len(findings.get(Verdict.ABOVE, ()))
    if not judged:
        return "These scores can't show whether it remembers."
    measures = _numbers.counted(judged, "measure")
    if not above:
        return f"Not shown to beat guessing and trivial strategies on any of {measures}."
    return f"Beats guessing and trivial strategies on {above} of {measures}."
