"""Scripted world models, which calibrate the metrics on any dataset."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

from pydantic import Field, model_validator

from memrig.benchmarks.memobench.phases import spread
from memrig.exchange import VideoOrder, VideoPlayer

if TYPE_CHECKING:
    from memrig.media.video import Pixels


class _FromTruth(VideoPlayer):
    frame_count: int = Field(33, ge=1, le=10_000)
    # Both or neither. Without them, the size at which the ground truth would be compared.
    width: int | None = Field(None, ge=1, le=8192)
    height: int | None = Field(None, ge=1, le=8192)

    @model_validator(mode="after")
    def _whole_size(self) -> Self:
        if (self.width is None) != (self.height is None):
            raise ValueError("give both `width` and `height`, or neither.")
        return self

    def _true_frames(self, order: VideoOrder, count: int) -> Iterator[Pixels]:
        """Evenly spaced frames of the ground truth, from its first, at this player's size."""
        from memrig.benchmarks.memobench.similarity import Prepared, compared_size
        from memrig.media.video import open_video

        with open_video(order.truth) as truth:
            width, height = compared_size(truth.width, truth.height)
            for frame in truth.by_index(spread(0, truth.frame_count - 1, count)):
                yield Prepared(frame.pixels, (self.width or width, self.height or height)).pixels


class FrozenCamera(_FromTruth):
    """Repeats the first frame, so nothing ever leaves the view."""

    def frames(self, order: VideoOrder) -> Iterator[Pixels]:
        yield from list(self._true_frames(order, 1)) * self.frame_count


class BlurredTruth(_FromTruth):
    """The true clip, resampled and blurred: a perfect memory with an imperfect picture."""

    blur: float = Field(1.0, ge=0, le=100)  # the Gaussian's standard deviation, in pixels

    def frames(self, order: VideoOrder) -> Iterator[Pixels]:
        import cv2

        for pixels in self._true_frames(order, self.frame_count):
            yield (
                cv2.GaussianBlur(pixels, (0, 0), self.blur).astype("uint8") if self.blur else pixels
            )


PLAYERS = {"frozen_camera": FrozenCamera, "blurred_truth": BlurredTruth}
