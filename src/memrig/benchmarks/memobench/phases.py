"""Carries the ground truth's phases over to a generated video, and pairs their frames."""

from dataclasses import dataclass

MIN_FRAMES = 5  # with fewer, re-entry would lie past the last frame
# The columns' names for visible, out of view, back in view, and the whole clip.
PHASES = ("O", "H", "R", "ALL")


@dataclass(frozen=True)
class Phases:
    """One video's phases. Each range includes both ends, so neighbours share a frame."""

    frames: int
    exit: int
    reenter: int

    def scaled_to(self, frames: int) -> "Phases":
        # The order of the operations decides ties, and is the reference's.
        exit = max(2, min(round(self.exit / self.frames * frames), frames - 4))
        reenter = max(exit + 2, min(round(self.reenter / self.frames * frames), frames - 1))
        return Phases(frames, exit, reenter)

    def span(self, phase: str) -> tuple[int, int]:
        last = self.frames - 1
        spans = (0, self.exit), (self.exit, self.reenter), (self.reenter, last), (0, last)
        return spans[PHASES.index(phase)]


def spread(start: int, end: int, count: int) -> list[int]:
    """`count` frame numbers, evenly from `start` to `end`."""
    if count == 1:
        return [start]
    return [round(start + step * (end - start) / (count - 1)) for step in range(count)]


def pairs(generated: Phases, truth: Phases, phase: str) -> list[tuple[int, int]]:
    """Each generated frame of a phase, with the ground-truth frame that it is compared with."""
    first, last = generated.span(phase)
    return list(enumerate(spread(*truth.span(phase), last - first + 1), first))
