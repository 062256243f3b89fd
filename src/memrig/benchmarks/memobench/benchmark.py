"""MemoBench, as the workflow sees it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from memrig.benchmarks.base import (
    Assembly,
    Episode,
    Item,
    Measured,
    Published,
    Score,
    Transcript,
    Value,
    VideoBenchmark,
)
from memrig.benchmarks.memobench import pixels, scoring, vqa
from memrig.benchmarks.memobench.clips import Bank, Clip, Truth
from memrig.benchmarks.memobench.dataset import read_dataset
from memrig.benchmarks.memobench.published import published
from memrig.benchmarks.memobench.settings import Settings
from memrig.exchange import VideoOrder
from memrig.media.timeline import Source


class MemoBench(VideoBenchmark):
    ranges: ClassVar[Mapping[str, tuple[float, float]]] = {
        **dict.fromkeys(pixels.FRAME_COLUMNS, (1, math.inf)),
        # Identical frames score 99, and nearly identical ones can score more.
        **dict.fromkeys(pixels.columns(["psnr"]), (0, 150)),
        **dict.fromkeys(pixels.columns(["ssim"]), (-1, 1)),
        # As in the reference, a clip's value is 0-1 and the mean over clips is 0-100.
        **dict.fromkeys(vqa.DIMENSIONS, (0, 100)),
        **dict.fromkeys(map(vqa.unanswered_column, vqa.DIMENSIONS), (0, math.inf)),
    }
    compared = ("GT_ALL_PSNR", "GT_ALL_SSIM", *vqa.DIMENSIONS)

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def assemble(self, assembly: Assembly) -> Iterable[Item]:
        if assembly.dataset is None:
            # Only a generated dataset loads the renderer.
            from memrig.benchmarks.memobench.generated import write_dataset

            write_dataset(assembly.footage, self._settings.generated, assembly.seed)
        return list(read_dataset(assembly.dataset or assembly.footage, self._settings, assembly))

    def order(self, item: Item, locations: Mapping[str, Path]) -> VideoOrder:
        clip = Clip.of(item)
        return VideoOrder(
            clip_id=clip.clip_id,
            prompt=clip.prompt,
            truth=locations[_truth(clip).source.sha256],
            folder_fps=self._settings.folder_fps,
            places=clip.id.output_places,
            save_as=clip.id.output_frames,
        )

    def questions(self, item: Item, video: Source) -> Iterable[Item]:
        return list(vqa.questions(item, Clip.of(item).bank or Bank(), video, self._settings))

    def play(self, item: Item) -> Episode:
        return vqa.play(item)

    def measure_videos(
        self, item: Item, videos: Mapping[str, Source], locations: Mapping[str, Path]
    ) -> Mapping[str, Sequence[Value]]:
        clip = Clip.of(item)
        return pixels.measure(_truth(clip), videos, locations, clip.metrics)

    def measure_verdicts(
        self, item: Item, verdicts: Sequence[tuple[Item, Transcript]]
    ) -> Iterable[Value]:
        return list(vqa.measure(Clip.of(item).bank or Bank(), verdicts))

    def unmeasured(self, item: Item, problem: str) -> Iterable[Value]:
        clip = Clip.of(item)
        return [*pixels.unmeasured(clip.metrics, problem), *vqa.unmeasured(clip.bank, problem)]

    def score(self, measured: Sequence[Measured]) -> Iterable[Score]:
        return list(scoring.score(measured, self._settings.chosen_metrics))

    def published(self) -> Iterable[Published]:
        metrics = self._settings.chosen_metrics
        judged = vqa.DIMENSIONS if "vqa" in metrics else ()
        return list(published({*pixels.columns(metrics), *judged}))


def _truth(clip: Clip) -> Truth:
    assert clip.truth, "an item with a problem is neither ordered nor measured"
    return clip.truth
