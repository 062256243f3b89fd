"""Compares every system's video of a clip with the ground truth, in one pass over each."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from statistics import fmean

from memrig.benchmarks.base import Value
from memrig.benchmarks.memobench.clips import Truth, known_as, problem_of
from memrig.benchmarks.memobench.phases import MIN_FRAMES, PHASES, Phases, pairs
from memrig.benchmarks.memobench.similarity import SIMILARITIES, Prepared, compared_size
from memrig.media.timeline import Source
from memrig.media.video import Video, VideoError, open_video

FRAME_COLUMNS = ("num_frames", "h_start", "r_start", "gt_frames")


def column(phase: str, metric: str) -> str:
    return f"GT_{phase}_{metric.upper()}"


def columns(metrics: Iterable[str]) -> list[str]:
    """The columns of those metrics that compare pixels."""
    return [column(phase, metric) for phase in PHASES for metric in _of_pixels(metrics)]


def unmeasured(metrics: Iterable[str], problem: str) -> list[Value]:
    return [Value(name, None, problem=problem) for name in (*FRAME_COLUMNS, *columns(metrics))]


def measure(
    truth: Truth,
    videos: Mapping[str, Source],
    locations: Mapping[str, Path],
    metrics: Sequence[str],
) -> dict[str, list[Value]]:
    """Values by system. A bad video empties its own system's values, a bad truth everyone's."""
    comparisons = _Comparisons(locations)
    with ExitStack() as open_videos:
        for system, source in videos.items():
            with comparisons.guard(system, source):
                video = open_videos.enter_context(_open(source, locations))
                comparisons.running[system] = _Comparison(source, video, truth, metrics)
        try:
            comparisons.compare_with(truth.source)
        except VideoError as error:
            comparisons.problems |= dict.fromkeys(comparisons.running, problem_of(error))
    return {
        system: unmeasured(metrics, comparisons.problems[system])
        if system in comparisons.problems
        else comparisons.running[system].values()
        for system in videos
    }


def _of_pixels(metrics: Iterable[str]) -> list[str]:
    return sorted(SIMILARITIES.keys() & set(metrics))


def _open(source: Source, locations: Mapping[str, Path]) -> Video:
    return open_video(locations[source.sha256], source.folder_fps)


class _Comparison:
    """One generated video. It holds only the frames that a later true frame still meets."""

    def __init__(self, source: Source, video: Video, truth: Truth, metrics: Sequence[str]) -> None:
        if video.frame_count < MIN_FRAMES:
            raise VideoError(
                f"{source.name} is too short to have phases: its frame count is "
                f"{video.frame_count}.",
                f"Generate at least {MIN_FRAMES} frames.",
            )
        self.source = source
        self.size = compared_size(video.width, video.height)
        self._metrics = _of_pixels(metrics)
        self._truth = Phases(truth.frames, truth.exit, truth.reenter)
        self._phases = self._truth.scaled_to(video.frame_count)
        self._pairs = {phase: pairs(self._phases, self._truth, phase) for phase in PHASES}
        distinct = sorted(set().union(*self._pairs.values())) if self._metrics else []
        self.partners: dict[int, list[int]] = defaultdict(list)  # by ground-truth frame
        for generated, true in distinct:
            self.partners[true].append(generated)
        self._uses_left = Counter(generated for generated, _ in distinct)
        self._unread = enumerate(video.by_index(range(video.frame_count)))
        self._held: dict[int, Prepared] = {}
        self._results: dict[tuple[str, int, int], float] = {}

    def meet(self, true: int, true_frame: Prepared) -> None:
        for generated in self.partners[true]:
            frame = self._take(generated)
            for metric in self._metrics:
                self._results[metric, generated, true] = SIMILARITIES[metric](frame, true_frame)

    def values(self) -> list[Value]:
        counts = self._phases.frames, self._phases.exit, self._phases.reenter, self._truth.frames
        values = [Value(*named) for named in zip(FRAME_COLUMNS, map(float, counts), strict=True)]
        for phase, paired in self._pairs.items():
            for metric in self._metrics:
                mean = fmean(self._results[metric, *pair] for pair in paired)
                values.append(Value(column(phase, metric), round(mean, 4)))
        return values

    def _take(self, wanted: int) -> Prepared:
        while wanted not in self._held:
            index, frame = next(self._unread)
            self._held[index] = Prepared(frame.pixels, self.size)
        self._uses_left[wanted] -= 1
        return self._held[wanted] if self._uses_left[wanted] else self._held.pop(wanted)


class _Comparisons:
    """The systems still being compared, and the problems of those that have dropped out."""

    def __init__(self, locations: Mapping[str, Path]) -> None:
        self._locations = locations
        self.running: dict[str, _Comparison] = {}
        self.problems: dict[str, str] = {}

    @contextmanager
    def guard(self, system: str, source: Source) -> Iterator[None]:
        try:
            with known_as(self._locations[source.sha256], source.name):
                yield
        except VideoError as error:
            self.running.pop(system, None)
            self.problems[system] = problem_of(error)

    def compare_with(self, truth: Source) -> None:
        wanted = sorted({true for each in self.running.values() for true in each.partners})
        if not wanted:
            return
        with (
            known_as(self._locations[truth.sha256], truth.name),
            _open(truth, self._locations) as video,
        ):
            for true, frame in zip(wanted, video.by_index(wanted), strict=True):
                at_size = cache(partial(Prepared, frame.pixels))
                for system, comparison in list(self.running.items()):
                    if true in comparison.partners:
                        with self.guard(system, comparison.source):
                            comparison.meet(true, at_size(comparison.size))
