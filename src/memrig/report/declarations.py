"""What a benchmark's `figures.py` declares, as `PRESENTATION`. The report does the drawing."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from memrig.media.timeline import Source

Json = Mapping[str, Any]


@dataclass(frozen=True)
class Unit:
    digits: int = 3
    suffix: str = ""
    scale: float = 1.0  # from the stored value to the one shown
    span: tuple[float, float] | None = None  # what an axis always covers, as stored
    ideal: float | None = None
    signed: bool = False


NUMBER = Unit()
SHARE = Unit(1, "%", 100, span=(0, 1), ideal=1)
SHARE_DIFFERENCE = Unit(1, " points", 100, span=(-0.1, 0.1), signed=True)
PERCENT = Unit(1, "%", span=(0, 100), ideal=100)


@dataclass(frozen=True)
class Metric:
    label: str
    unit: Unit = SHARE


@dataclass(frozen=True)
class Pick:
    """Chooses scores. `condition` is a pattern, whose named groups fill labels and titles."""

    task: str
    condition: str
    metric: str
    label: str


@dataclass(frozen=True)
class Panel:
    """One pair of axes, or one for each title that the picks' groups make. It has one unit."""

    title: str
    picks: Sequence[Pick]
    # Dots stand in labelled rows. Lines and a band run along the labels, as numbers if they are.
    kind: Literal["dots", "lines", "band"] = "dots"
    along: str = ""


@dataclass(frozen=True)
class Effect:
    """A paired difference in words. The pick's label is said if its interval includes zero."""

    pick: Pick
    above_zero: str
    below_zero: str


@dataclass(frozen=True)
class Exhibit:
    """A figure and its table, made once for each protocol that has any of its scores."""

    name: str  # of its files
    title: str
    caption: str
    panels: Sequence[Panel]
    is_leaderboard: bool = False  # its table has a row for each system, best first score first


@dataclass(frozen=True)
class Moment:
    phase: str
    true_frame: int
    generated_frame: int | None  # None if the system's video could not be measured


@dataclass(frozen=True)
class Film:
    """The frames at which a generated video is set beside the true one."""

    truth: Source
    prompt: str
    moments: Sequence[Moment]


def is_within(condition: str, metric: str, cell: str) -> bool:
    """Whether a score's condition is a cell, a part of it, or made of such cells."""
    return f"{condition}/".startswith(f"{cell}/") or cell.startswith(f"{condition}/")


@dataclass(frozen=True)
class Presentation:
    """Its functions also get the specs of a bundle, whose third-party text is only hashes."""

    title: str
    question: str = ""
    words: Mapping[str, str] = field(default_factory=dict)  # for tasks and parts of conditions
    metrics: Mapping[str, Metric] = field(default_factory=dict)
    per_item: Mapping[str, Metric] = field(default_factory=dict)  # where items have another unit
    exhibits: Sequence[Exhibit] = ()

    profile: Sequence[Panel] = ()  # without it, the headline scores
    effects: Sequence[Effect] = ()
    profile_caveat: str = ""
    cautions: Mapping[str, str] = field(default_factory=dict)  # by a phrase in a score's note

    # Whether the published figures bear on an evaluation, given its settings and items' specs.
    fits_published: Callable[[Json, Sequence[Json]], bool] = lambda settings, specs: False
    published_caveat: str = ""
    published_profile: Sequence[Panel] = ()  # the reference profile, where they do

    # Items are filed in cells, by their condition and spec. A score leads to some of its task's.
    cell_of: Callable[[str, Json], str] = lambda condition, spec: condition
    is_behind: Callable[[str, str, str], bool] = is_within  # of condition, metric and cell
    verdicts: Sequence[str] = ()  # an item passes if the first of these values that it has is 1
    key: Callable[[Json], str | None] = lambda spec: None
    judged_key: Callable[[Json, Json], str | None] = lambda spec, question: None
    film: Callable[[Json, Mapping[str, float | None]], Film | None] = lambda spec, values: None

    def say(self, name: str) -> str:
        """A task or condition in plain words."""
        parts = [self.words.get(part, part.replace("_", " ")) for part in name.split("/")]
        return ", ".join(parts)

    def metric(self, name: str) -> Metric:
        return self.metrics.get(name) or Metric(name, NUMBER)
