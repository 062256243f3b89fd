"""Chooses the times at which a timeline is shown."""

import math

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
