"""Clip ids, however they are typed, and the places in a model's output that they name."""

import re
from dataclasses import dataclass
from typing import Literal, Self

Split = Literal["synthetic", "real"]

_REAL = re.compile(r"(?:real_)?([0-9]{1,9})(?:[.,]0+)?", re.IGNORECASE)
_SYNTHETIC = re.compile(r"(\w[\w .-]*)_([0-9]{1,9})")
_INSIDE_CLIP_FOLDER = ("/video.mp4", "/frames", "/samples-rgb", "")


@dataclass(frozen=True)
class ClipId:
    scene: str  # empty for a real clip
    number: int

    @classmethod
    def parse(cls, text: str) -> Self | None:
        if real := _REAL.fullmatch(text.strip()):
            return cls("", int(real[1]))
        if synthetic := _SYNTHETIC.fullmatch(text.strip()):
            return cls(synthetic[1], int(synthetic[2]))
        return None

    def __str__(self) -> str:
        return self.spellings[0]

    @property
    def split(self) -> Split:
        return "synthetic" if self.scene else "real"

    @property
    def key(self) -> tuple[str, int]:
        """For joining tables: the published ones spell one scene Zen_Garden and ZenGarden."""
        return self.scene.casefold().replace("_", ""), self.number

    @property
    def spellings(self) -> tuple[str, ...]:
        """What the clip's folder may be called, the published name first."""
        prefixes = [f"{self.scene}_"] if self.scene else ["", "real_"]
        numbers = dict.fromkeys([f"{self.number:03d}", str(self.number)])
        return tuple(prefix + number for prefix in prefixes for number in numbers)

    @property
    def output_places(self) -> tuple[str, ...]:
        """Every published layout of a model's output, in the reference's order of preference."""
        folders = [f"{parent}/{name}" for parent in self._output_parents for name in self.spellings]
        return tuple(folder + end for end in (".mp4", *_INSIDE_CLIP_FOLDER) for folder in folders)

    @property
    def output_frames(self) -> str:
        return f"{self._output_parents[0]}/{self}/frames"

    @property
    def _output_parents(self) -> tuple[str, ...]:
        return (f"Synthetic/{self.scene}", "Synthetic") if self.scene else ("Real",)
