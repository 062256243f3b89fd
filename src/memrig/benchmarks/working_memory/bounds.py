"""The contradiction checker: what a game's answers so far say about the hidden object."""

import math
from collections.abc import Iterable

from memrig.benchmarks.working_memory.objects import ATTRIBUTES, Question

# A rank and a nudge off it: (3, 1) is just above 3, so x > 3 is the same as x ≥ (3, 1).
_Bound = tuple[float, int]


class Bounds:
    """An interval per attribute for the object's rank, which may be any real number.

    With `forgets_strictness`, a bound replaces an earlier one at the same rank even if it is the
    weaker. The published scorer does so, and misses the contradiction in x > 3, x ≥ 3, x ≤ 3.
    """

    def __init__(self, forgets_strictness: bool = False) -> None:
        self._forgets_strictness = forgets_strictness
        self._lowest: dict[str, _Bound] = dict.fromkeys(ATTRIBUTES, (-math.inf, 0))
        self._highest: dict[str, _Bound] = dict.fromkeys(ATTRIBUTES, (math.inf, 0))

    def admit(self, question: Question, yes: bool) -> bool:
        """Adds an answer, and says whether some object still fits on that attribute."""
        attribute, from_below = question.attribute, question.upward == yes
        side, tighter, nudge = (self._lowest, max, 1) if from_below else (self._highest, min, -1)
        bound = (question.rank, nudge if yes else 0)
        overwrites = self._forgets_strictness and side[attribute][0] == question.rank
        side[attribute] = bound if overwrites else tighter(side[attribute], bound)
        return self._lowest[attribute] <= self._highest[attribute]

    def first_contradiction(self, answers: Iterable[tuple[Question, bool]]) -> int | None:
        """Adds answers up to the first that no object fits, and gives its number, from 1."""
        numbered = enumerate(answers, 1)
        return next((number for number, answer in numbered if not self.admit(*answer)), None)

    @property
    def is_open_ended(self) -> bool:
        """Whether, on every attribute, the answers let the object lie beyond the whole list."""
        return all(math.isinf(self._highest[a][0] - self._lowest[a][0]) for a in ATTRIBUTES)
