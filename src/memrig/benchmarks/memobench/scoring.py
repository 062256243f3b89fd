"""Averages each column over clips, as the leaderboard does, with intervals and coverage."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from memrig import stats
from memrig.benchmarks.base import Measured, Score
from memrig.benchmarks.memobench import pixels, vqa
from memrig.benchmarks.memobench.clips import TASK, Clip
from memrig.benchmarks.memobench.layout import SPLIT_FOLDERS
from memrig.errors import listing


def score(measured: Sequence[Measured], metrics: Sequence[str]) -> Iterator[Score]:
    splits = {name: [m for m in measured if m.item.condition == name] for name in SPLIT_FOLDERS}
    conditions = [("all", measured), *(splits.items() if all(splits.values()) else ())]
    for condition, clips in conditions:
        scores = [_pixel_score(clips, condition, column) for column in pixels.columns(metrics)]
        scores += filter(None, (_vqa_score(clips, condition, name) for name in vqa.DIMENSIONS))
        yield from (s if condition == "all" else replace(s, headline=False) for s in scores)


def _pixel_score(clips: Sequence[Measured], condition: str, column: str) -> Score:
    values = [value for clip in clips if (value := clip.value(column)) is not None]
    return Score(
        "reference",
        TASK,
        condition,
        column,
        stats.mean(values),
        coverage=len(values) / len(clips),
        note=_unscored(clips, column) or None,
        headline="_ALL_" in column,
    )


def _vqa_score(clips: Sequence[Measured], condition: str, dimension: str) -> Score | None:
    """Over the clips whose bank has this dimension. Coverage counts answered questions."""
    with_bank, rates, answered, yes_shares, asked, unanswered = [], [], [], [], 0, 0
    for clip in clips:
        questions = vqa.by_dimension(Clip.of(clip.item).bank).get(dimension)
        if questions is None:
            continue
        with_bank.append(clip)
        missed = clip.value(vqa.unanswered_column(dimension))
        if missed is not None:
            asked, unanswered = asked + len(questions), unanswered + int(missed)
            answered.append(1 - missed / len(questions))
        if (rate := clip.value(dimension)) is not None:
            rates.append(rate)
            yes_shares.append(fmean(question.passes_on == "yes" for question in questions))
    if not with_bank:
        return None
    notes = [
        f"The judge left {unanswered} of {asked} questions unanswered." if unanswered else "",
        _unscored(with_bank, dimension),
    ]
    return Score(
        "reference",
        TASK,
        condition,
        dimension,
        _in_percent(stats.proportion(rates)),
        coverage=fmean(answered + [0.0] * (len(with_bank) - len(answered))),
        chance=50.0,
        baseline=100 * max(fmean(yes_shares), 1 - fmean(yes_shares)) if rates else None,
        note=" ".join(filter(None, notes)) or None,
    )


def _unscored(clips: Sequence[Measured], column: str) -> str:
    names = [Clip.of(clip.item).clip_id for clip in clips if clip.value(column) is None]
    return f"No value for {len(names)} of {len(clips)} clips: {listing(names)}." if names else ""


def _in_percent(share: stats.Estimate) -> stats.Estimate:
    value, low, high = (x if x is None else 100 * x for x in (share.value, share.low, share.high))
    return stats.Estimate(value, low, high, share.n)
