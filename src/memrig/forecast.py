"""The work that a config asks for, found by assembling its items in a scratch folder."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.filesize import decimal

from memrig import printing
from memrig.assets.manifest import asset_folder, is_present
from memrig.benchmarks.base import Assembly, Item, VideoBenchmark
from memrig.config import Config, Evaluation
from memrig.errors import MemrigError, listing
from memrig.inputs import Input, check_machine, inputs_of, manifest_of
from memrig.progress import progress
from memrig.stages.assemble import make_items
from memrig.stages.infer import delivered
from memrig.systems.base import Launch, SystemSettings, VideoSystem

_Row = tuple[object, ...]


def show_forecast(config: Config) -> None:
    manifest = manifest_of(config)
    check_machine(config, manifest)
    folders: dict[Input, Path | None] = {}
    assets: list[_Row] = []
    for needed in inputs_of(config):
        folders[needed] = needed.folder
        if not needed.folder:
            asset = needed.pinned_in(manifest, config.path)
            folders[needed] = asset_folder(asset) if is_present(asset) else None
            state = "present" if folders[needed] else "to download"
            assets.append((needed.reference, decimal(asset.size), state, asset.licence))
    if assets:
        printing.table(("asset", "size", "state", "licence"), assets, "Assets")
    work: list[_Row] = []
    too_many: list[str] = []
    tolerable: list[str] = []
    for name, evaluation in config.evaluations.items():
        reference = evaluation.settings.dataset_reference
        dataset = folders[Input("dataset", reference)] if reference else None
        if reference and not dataset:
            work.append((name, ", ".join(evaluation.settings.systems), "known after download"))
            continue
        with tempfile.TemporaryDirectory() as scratch:
            assembly = Assembly(config.settings.seed, dataset, Path(scratch, "footage"))
            items = make_items(evaluation, assembly)
            work += _work(evaluation, items, assembly)
            for system in evaluation.settings.systems:
                problems = _problems(evaluation, config.systems[system], items, assembly)
                if problems:
                    counted = f"{len(problems)} of {len(items)} items can't be measured"
                    report = f"{system} on {name}: {counted}. {listing(dict.fromkeys(problems), 3)}"
                    is_short = len(items) - len(problems) < config.settings.min_coverage * len(
                        items
                    )
                    (too_many if is_short else tolerable).append(report)
    header = ("evaluation", "system", "items", "requests", "frames sent")
    printing.table(header, work, "Work for a run from scratch")
    for report in tolerable:
        print(f"\n{printing.plain(report)}")
    if too_many:
        raise MemrigError("\n".join(too_many), "Put these right, or lower `min_coverage`.")
    print(f"\n{config.path} is ready to run.")


def _problems(
    evaluation: Evaluation, settings: SystemSettings, items: list[Item], assembly: Assembly
) -> list[str]:
    problems = [item.problem for item in items]
    if settings.ready_made:
        benchmark, system = (
            evaluation.settings.benchmark(),
            settings.open(Launch(None, assembly.footage)),
        )
        assert isinstance(benchmark, VideoBenchmark)
        assert isinstance(system, VideoSystem)
        orders = [benchmark.order(item, assembly.locations) for item in items if not item.problem]
        problems += [
            delivered(system, order, {}).get("problem")
            for order in progress("check videos", orders)
        ]
    return [problem for problem in problems if problem]


def _work(evaluation: Evaluation, items: list[Item], assembly: Assembly) -> Iterator[_Row]:
    benchmark, settings = evaluation.settings.benchmark(), evaluation.settings
    playable = [item for item in items if not item.problem]
    if not isinstance(benchmark, VideoBenchmark):
        yield from (
            (evaluation.name, s, len(items), *_requests(playable)) for s in settings.systems
        )
        return
    yield from ((evaluation.name, system, len(items), "-", "-") for system in settings.systems)
    if settings.judge_name:
        # The true clips stand in for videos that may not be there yet: only counts are taken.
        truths = {assembly.locations[s.sha256]: s for s in assembly.sources.values()}
        questions = len(settings.systems) * [
            question
            for item in playable
            for question in benchmark.questions(
                item, truths[benchmark.order(item, assembly.locations).truth]
            )
        ]
        yield (
            evaluation.name,
            f"{settings.judge_name} (judge)",
            len(questions),
            *_requests(questions),
        )


def _requests(items: Sequence[Item]) -> tuple[str, str]:
    """From one request for each item to every turn of every repeat."""
    frames = [sum(len(showing.times) for showing in item.showings) for item in items]
    turns = [item.repeats * item.max_turns for item in items]
    most_frames = sum(count * turn for count, turn in zip(frames, turns, strict=True))
    return _span(len(items), sum(turns)), _span(sum(frames), most_frames)


def _span(least: int, most: int) -> str:
    return f"{least:,}" if least == most else f"{least:,} to {most:,}"
