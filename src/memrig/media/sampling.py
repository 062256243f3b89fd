"""Chooses the times at which a timeline is shown."""

import math
from collections.abc import Sequence

from memrig.media.timeline import Placement, Source, Timeline


def midpoints(start: float, end: float, count: int) -> tuple[float, ...]:
    """The centres of `count` equal bins."""
    return tuple(start + (end - start) * (2 * index + 1) / (2 * count) for index in range(count))


def at_rate(start: float, end: float, fps: float) -> tuple[float, ...]:
    """`start`, then every 1/fps seconds while before `end`."""
    if end <= start:
        return ()
    # Rounded first, so that float error adds no time at the very end.
    count = max(1, math.ceil(round((end - start) * fps, 6)))
    return tuple(start + index / fps for index in range(count))


def whole(source: Source) -> Timeline:
    """One source played alone, at its own size."""
    return Timeline(
        placements=(Placement(source=source, start=0.0, end=source.duration),),
        pane_width=source.width,
        pane_height=source.height,
    )


def in_sequence(timelines: Sequence[Timeline]) -> Timeline:
    """Timelines played one after another, in panes that fit them all."""
    placements: list[Placement] = []
    for timeline in timelines:
        offset = max((placement.end for placement in placements), default=0.0)
        placements += [
            p.model_copy(update={"start": p.start + offset, "end": p.end + offset})
            for p in timeline.placements
        ]
    return Timeline(
        placements=tuple(placements),
        pane_width=max(timeline.pane_width for timeline in timelines),
        pane_height=max(timeline.pane_height for timeline in timelines),
        panes=max(timeline.panes for timeline in timelines),
    )
