"""Turns one shard of one evaluation's replies and videos into values for each item."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from memrig import records
from memrig.benchmarks.base import ChatBenchmark, Item, Transcript, Value, VideoBenchmark
from memrig.config import Evaluation
from memrig.identity import digest
from memrig.item_rows import cell, item_of, read_items, read_showings, read_transcripts, source_of
from memrig.journal import Journal
from memrig.media.timeline import Source
from memrig.plan import Plan, split_shard
from memrig.progress import progress

_Measurement = tuple[str, Item, Sequence[Value]]  # of a system, on an item


def run(plan: Plan, job: str, output: Path) -> None:
    name, shard = split_shard(job)
    evaluation = plan.config.evaluations[name]
    benchmark = evaluation.settings.benchmark()
    items = read_items(plan.assembled(evaluation), name)[shard :: plan.measure_shards(evaluation)]
    if isinstance(benchmark, ChatBenchmark):
        measurements = list(_of_replies(plan, evaluation, benchmark, items))
    else:
        assert isinstance(benchmark, VideoBenchmark)
        with Journal(plan.run.journal("measure", name), str(shard)) as journal:
            measurements = list(_Clips(plan, evaluation, benchmark, journal).measure(items))
    rows = (
        {**cell(evaluation, item), "system": system, **vars(value)}
        for system, item, values in measurements
        for value in values
    )
    records.VALUES.write(output, rows)


def _of_replies(
    plan: Plan, evaluation: Evaluation, benchmark: ChatBenchmark, items: Sequence[Item]
) -> Iterator[_Measurement]:
    for system in evaluation.settings.systems:
        transcripts = read_transcripts(plan.inferred(evaluation), evaluation.name, system)
        for item in items:
            yield system, item, list(benchmark.measure(item, transcripts[item.item_id]))


class _Clips:
    def __init__(
        self, plan: Plan, evaluation: Evaluation, benchmark: VideoBenchmark, journal: Journal
    ) -> None:
        self._evaluation = evaluation
        self._benchmark = benchmark
        self._journal = journal
        inferred = plan.inferred(evaluation)
        self._locations = plan.run.read_locations([plan.assembled(evaluation), *inferred])
        videos = records.VIDEOS.rows(inferred, evaluation=evaluation.name)
        self._videos = {(row["system"], row["item_id"]): row for row in videos}
        self._verdicts = _verdicts(plan.judged(evaluation), evaluation)

    def measure(self, items: Sequence[Item]) -> Iterator[_Measurement]:
        for item in progress(f"measure {self._evaluation.name}", items, unit="clip"):
            sources = {}
            for system in self._evaluation.settings.systems:
                video = self._videos[system, item.item_id]
                if video["problem"]:
                    yield system, item, list(self._benchmark.unmeasured(item, video["problem"]))
                else:
                    sources[system] = source_of(video)
            for system, values in self._from_pixels(item, sources).items():
                verdicts = self._verdicts.get((system, item.item_id), [])
                yield system, item, [*values, *self._benchmark.measure_verdicts(item, verdicts)]

    def _from_pixels(self, item: Item, sources: Mapping[str, Source]) -> dict[str, Sequence[Value]]:
        settings = self._evaluation.settings
        chosen = settings.model_dump(mode="json", exclude={"systems", "judge", "dataset"})
        method = digest(chosen, settings.version, settings.scorer_version, item.spec)
        keys = {system: digest(method, source.sha256) for system, source in sources.items()}
        values: dict[str, Sequence[Value]] = {
            system: [Value(**value) for value in kept]
            for system, key in keys.items()
            if (kept := self._journal.get(key)) is not None
        }
        if fresh := {system: source for system, source in sources.items() if system not in values}:
            values |= self._benchmark.measure_videos(item, fresh, self._locations)
            sound = [system for system in fresh if not any(v.problem for v in values[system])]
            self._journal.add({keys[s]: [asdict(value) for value in values[s]] for s in sound})
        return values


def _verdicts(
    judged: list[Path], evaluation: Evaluation
) -> dict[tuple[str, str], list[tuple[Item, Transcript]]]:
    """The judge's questions and answers, by the system and item that they are about."""
    showings = read_showings(judged, evaluation.name)
    verdicts = defaultdict(list)
    for system in evaluation.settings.systems:
        transcripts = read_transcripts(judged, evaluation.name, system)
        rows = records.QUESTIONS.rows(judged, evaluation=evaluation.name, system=system)
        for row in sorted(rows, key=lambda row: row["position"]):
            question = item_of(row, showings)
            verdicts[system, row["about_item_id"]] += [
                (question, transcript) for transcript in transcripts[question.item_id]
            ]
    return dict(verdicts)
