"""Camera moves that lose sight of the middle of the scene and find it again."""

from collections.abc import Callable
from dataclasses import dataclass

from memrig.worlds._camera import Camera


@dataclass(frozen=True)
class CameraPath:
    sentence: str  # for the prompt, with {turn} and {object} to fill in
    camera: Callable[[Camera, str, float], Camera]  # from the opening camera, turn and progress


def ease(progress: float) -> float:
    """Goes from 0 to 1, starting and ending at rest."""
    share = min(max(progress, 0), 1)
    return share * share * (3 - 2 * share)


def _pan_and_return(opening: Camera, turn: str, progress: float) -> Camera:
    away = ease((min(progress, 1 - progress) - 0.08) / 0.38)
    leftward = away if turn == "left" else -away
    # The step sideways gives parallax, which turning on the spot would not.
    return opening.moved((-0.5 * leftward, 0, 0), (opening.half_angle + 35) * leftward)


PATHS = {
    "pan and return": CameraPath(
        "The camera pans {turn} until the {object} is out of view, then pans back to it.",
        _pan_and_return,
    ),
}
