"""Thumbnails, within a bound that depends on the tables alone, so that a report repeats."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from PIL import Image

from memrig.errors import MemrigError
from memrig.identity import content_sha256
from memrig.media.frames import FrameReader
from memrig.media.timeline import Showing, Source
from memrig.media.video import Pixels, open_video

# For each evaluation. Decoding costs by the size of the source, not of the thumbnail.
MOST_FRAMES = 1200
MOST_MEGAPIXELS = 600
MOST_IN_STIMULUS = 16
_SIDE = 256  # of one pane

_ABSENT = "The footage is not included."
_UNREADABLE = "The footage could not be read, or has changed since the run."
_PAST_BOUND = "No pictures: the report's bound on thumbnails was reached."


class Pictures:
    """Each request gives a strip: `frames` as files and captions, or the reason for none."""

    def __init__(self, locations: Mapping[str, Path], output: Path, stem: str) -> None:
        self._locations = locations
        self._output = output
        self._folder = f"frames/{stem}"
        self._files: dict[object, str] = {}
        self._frames = self._pixels = 0
        self._is_intact = cache(self._check)
        self.past_bound = self.unreadable = self.absent = 0  # strips without pictures

    def of_stimulus(self, showing: Showing) -> dict[str, Any]:
        count, timeline = len(showing.times), showing.timeline
        kept = min(count, MOST_IN_STIMULUS)
        times = [showing.times[at * (count - 1) // max(1, kept - 1)] for at in range(kept)]
        shape = timeline.pane_width, timeline.pane_height, timeline.panes, bool(showing.square)
        keys, costs = [], []
        for time in times:
            playing = timeline.at(time)
            keys.append((shape, *((p.pane, p.source, round(at, 7)) for p, at in playing)))
            costs.append(sum(p.source.width * p.source.height for p, _ in playing))

        def read(wanted: Sequence[int]) -> Iterator[Pixels]:
            part = showing.model_copy(update={"times": tuple(times[at] for at in wanted)})
            return (frame.pixels for frame in FrameReader(self._locations).stream(part))

        sources = list(dict.fromkeys(placement.source for placement in timeline.placements))
        captions = [f"{time:.2f} s" for time in times]
        strip = self._strip(sources, keys, costs, captions, read, timeline.panes)
        return strip | {"count": count}

    def of_video(self, source: Source, indices: Sequence[int]) -> dict[str, Any]:
        def read(wanted: Sequence[int]) -> Iterator[Pixels]:
            with open_video(self._locations[source.sha256], source.folder_fps) as video:
                yield from (frame.pixels for frame in video.by_index(indices[at] for at in wanted))

        keys = [(source.sha256, index) for index in indices]
        costs = [source.width * source.height] * len(indices)
        return self._strip([source], keys, costs, [f"frame {i}" for i in indices], read, panes=1)

    def _strip(
        self,
        sources: Sequence[Source],
        keys: Sequence[object],
        costs: Sequence[int],
        captions: Sequence[str],
        read: Callable[[Sequence[int]], Iterator[Pixels]],
        panes: int,
    ) -> dict[str, Any]:
        strip: dict[str, Any] = {"sources": [[s.name, s.sha256] for s in sources], "frames": []}
        if any(source.sha256 not in self._locations for source in sources):
            self.absent += 1
            return strip | {"why": _ABSENT}
        wanted = [at for at, key in enumerate(keys) if key not in self._files]
        frames, pixels = self._frames + len(wanted), self._pixels + sum(costs[at] for at in wanted)
        if frames > MOST_FRAMES or pixels > MOST_MEGAPIXELS * 10**6:
            self.past_bound += 1
            return strip | {"why": _PAST_BOUND}
        self._frames, self._pixels = frames, pixels
        if wanted and all(self._is_intact(source.sha256) for source in sources):
            with suppress(MemrigError):
                for at, decoded in zip(wanted, read(wanted), strict=True):
                    self._save(keys[at], decoded, panes)
        if any(key not in self._files for key in keys):
            self.unreadable += 1
            return strip | {"why": _UNREADABLE}
        return strip | {
            "frames": [[self._files[k], c] for k, c in zip(keys, captions, strict=True)]
        }

    def _check(self, sha256: str) -> bool:
        """A file that was replaced would show frames that no system saw."""
        try:
            return content_sha256(self._locations[sha256]) == sha256
        except OSError:
            return False

    def _save(self, key: object, pixels: Pixels, panes: int) -> None:
        name = self._files.setdefault(key, f"{self._folder}/{len(self._files)}.jpg")
        image = Image.fromarray(pixels)
        image.thumbnail((_SIDE * panes, _SIDE))
        (self._output / self._folder).mkdir(parents=True, exist_ok=True)
        image.save(self._output / name, quality=78)
