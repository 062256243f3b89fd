"""Clips for world models: an object is seen, keeps changing out of view, and is seen again."""

import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from memrig.identity import derive_seed
from memrig.worlds._camera import Camera, Size, opening_camera
from memrig.worlds._camera_paths import PATHS, ease
from memrig.worlds._meshes import Floats, Part, blend
from memrig.worlds._objects import COLOURS, OBJECTS, PALETTE, Placement, object_parts
from memrig.worlds._scenes import SCENES
from memrig.worlds._stage import View, open_stage

__all__ = ["CHANGES", "MIN_FRAMES", "Reappearance", "View", "reappearance_clip"]

MIN_FRAMES = 8
_SIDES = ("left", "right")


class _Change(NamedTuple):
    phrase: str  # for the prompt, with {direction} and {final_colour} to fill in
    placement: Callable[["Reappearance", float], Placement]


def _moving(clip: "Reappearance", progress: float) -> Placement:
    rightward = 1.4 * progress - 0.7
    return Placement(x=rightward if clip.direction == "right" else -rightward)


_CHANGES = {
    "moves": _Change("slides steadily to the {direction}", _moving),
    "shrinks": _Change(
        "shrinks steadily to half its size", lambda _, p: Placement(scale=1.4 - 0.7 * p)
    ),
    "changes colour": _Change("gradually turns {final_colour}", lambda _, p: Placement(scale=1.1)),
}
CHANGES = tuple(_CHANGES)


@dataclass(frozen=True)
class Reappearance:
    """One clip's facts. Nothing is rendered until `views`, `exit` or `reenter` is used."""

    scene: str
    layout: int  # seeds where the props stand
    object: str
    colour: str
    final_colour: str  # the same as `colour` unless the change is "changes colour"
    change: str  # one of CHANGES; it runs from the first frame to the last
    direction: str | None  # "left" or "right" if the change is "moves"
    path: str
    turn: str  # "left" or "right": the way that the camera looks away
    frame_count: int
    size: Size
    fps: int = 16

    @property
    def subject(self) -> str:
        return f"{'an' if self.colour[0] in 'aeiou' else 'a'} {self.colour} {self.object}"

    @property
    def prompt(self) -> str:
        change = _CHANGES[self.change].phrase.format(
            direction=self.direction, final_colour=self.final_colour
        )
        move = PATHS[self.path].sentence.format(turn=self.turn, object=self.object)
        return f"In a {self.scene} scene, {self.subject} {change} throughout the clip. {move}"

    @property
    def poses(self) -> Floats:
        """(G,4,4) camera-to-world, with OpenCV's camera axes. The world is in metres, z up."""
        return np.stack([self._camera(frame).pose for frame in range(self.frame_count)])

    @property
    def intrinsics(self) -> Floats:
        """(G,4): fx, fy, cx, cy. Pixel centres lie at whole numbers."""
        cameras = map(self._camera, range(self.frame_count))
        return np.array([(c.focal, c.focal, c.cx, c.cy) for c in cameras])

    @property
    def exit(self) -> int:
        """The first frame whose mask is empty."""
        return self._boundaries[0]

    @property
    def reenter(self) -> int:
        """The first frame after `exit` whose mask is not empty."""
        return self._boundaries[1]

    def views(self, frames: Iterable[int] | None = None) -> Iterator[View]:
        """Every frame in order, or else the given frames in the given order."""
        with open_stage(self.scene, self.layout) as stage:
            for frame in range(self.frame_count) if frames is None else frames:
                if not 0 <= frame < self.frame_count:
                    raise ValueError(f"frame must be from 0 to {self.frame_count - 1}, not {frame}")
                camera = self._camera(frame)
                yield stage.view(camera, stage.backdrop(camera), self._target(frame))

    @cached_property
    def _boundaries(self) -> tuple[int, int]:
        shown = enumerate(view.mask.any() for view in self.views())
        gone = next(frame for frame, shows in shown if not shows)
        return gone, next(frame for frame, shows in shown if shows)

    def _camera(self, frame: int) -> Camera:
        return PATHS[self.path].camera(
            opening_camera(self.size), self.turn, frame / (self.frame_count - 1)
        )

    def _target(self, frame: int) -> list[Part]:
        progress = frame / (self.frame_count - 1)
        colour = blend(PALETTE[self.colour], PALETTE[self.final_colour], ease(progress))
        return object_parts(self.object, colour, _CHANGES[self.change].placement(self, progress))


def reappearance_clip(seed: int, frames: int = 48, size: Size = (320, 180)) -> Reappearance:
    """The seed alone decides what happens; `frames` and `size` only how finely it is sampled."""
    if frames < MIN_FRAMES:
        raise ValueError(f"frames must be at least {MIN_FRAMES}, not {frames}")
    rng = random.Random(derive_seed("reappearance", seed))
    colour, other_colour = rng.sample(COLOURS, 2)
    change, direction = rng.choice(CHANGES), rng.choice(_SIDES)
    return Reappearance(
        scene=rng.choice(SCENES),
        layout=rng.getrandbits(31),
        object=rng.choice(OBJECTS),
        colour=colour,
        final_colour=other_colour if change == "changes colour" else colour,
        change=change,
        direction=direction if change == "moves" else None,
        path="pan and return",
        turn=rng.choice(_SIDES),
        frame_count=frames,
        size=opening_camera(size).size,
    )
