"""Math magic's steps: what each does to the row of numbers, and how it is put to the model."""

import random
from collections.abc import Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

HIGHEST = 10  # the numbers run from 1 to this
TRICK_ROTATIONS = 7  # the count that brings the twin of the number set aside to the surviving place
_FIRST_BLOCK = 3


class Procedure(NamedTuple):
    """A gap is how many numbers stay in front of a block that is put back; None leaves it open."""

    cut: int  # moved from the front to the end
    block: int  # put back in the middle, the second time
    discarded: int
    first_gap: int | None = None
    second_gap: int | None = None
    rotations: int = TRICK_ROTATIONS

    @property
    def gap_choices(self) -> tuple[range, range]:
        """Strictly inside the rest of the row. A block at either end would break the trick."""
        return range(1, 8 - _FIRST_BLOCK), range(1, 7 - self.block)

    def placements(self) -> list["Procedure"]:
        """Every way to put the two blocks back."""
        return [self._replace(first_gap=a, second_gap=b) for a, b in product(*self.gap_choices)]

    def run(self, numbers: Sequence[int]) -> tuple[int, int]:
        """The survivor, and the number set aside."""
        assert self.first_gap is not None and self.second_gap is not None
        row = _rotated([*numbers, *numbers], self.cut)
        aside, *row = _put_back(row, _FIRST_BLOCK, self.first_gap)
        row = _put_back(row, self.block, self.second_gap)[self.discarded :]
        row = _rotated(row, self.rotations)
        while len(row) > 1:
            row = [*row[2:], row[0]]
        return row[0], aside

    def dialogue(self, numbers: Sequence[int] | None) -> list[tuple[str, str]]:
        """Each instruction and its scripted acknowledgement, which never shows the row."""
        left = 7 - self.discarded
        start = f"Choose four whole numbers from 1 to {HIGHEST}, in a row, and keep them secret."
        if numbers is not None:
            start = f"Hold these four numbers in mind, in a row: {', '.join(map(str, numbers))}."
        return [
            (start, "I have a row of 4 numbers in mind."),
            ("Add a copy of the row to its end, in the same order.", "The row now has 8 numbers."),
            (
                f"Move {_first(self.cut)} to the end of the row{_in_order(self.cut)}.",
                f"I have moved {_first(self.cut)} to the end.",
            ),
            _putting_back(_FIRST_BLOCK, self.first_gap),
            (
                "Take the first number out of the row and set it aside. Remember it for later.",
                "I have set it aside, and the row now has 7 numbers.",
            ),
            _putting_back(self.block, self.second_gap),
            (f"Throw away {_first(self.discarded)} for good.", f"The row now has {left} numbers."),
            (
                f"Do this {self.rotations} times: move the first number to the end of the row.",
                "I have rearranged the row.",
            ),
            (
                f"Do this {left - 1} times: throw away the second number, "
                "then move the first number to the end of the row.",
                "The row now has 1 number.",
            ),
        ]


def draw_trick(draws: random.Random) -> Procedure:
    return Procedure(draws.randint(1, 7), draws.randint(1, 3), draws.randint(1, 3))


@cache
def fixed_procedures(altered: bool) -> tuple[Procedure, ...]:
    """Every placement of the trick or, with other rotations, all whose two answers differ."""
    tricks = [Procedure(*counts) for counts in product(range(1, 8), range(1, 4), range(1, 4))]
    placed = [placement for trick in tricks for placement in trick.placements()]
    if not altered:
        return tuple(placed)
    others = (p._replace(rotations=rotations) for p in placed for rotations in range(2, 10))
    return tuple(other for other in others if len(set(other.run(range(4)))) == 2)


def _rotated(row: list[int], count: int) -> list[int]:
    count %= len(row)
    return row[count:] + row[:count]


def _put_back(row: list[int], count: int, gap: int) -> list[int]:
    block, rest = row[:count], row[count:]
    return rest[:gap] + block + rest[gap:]


def _first(count: int) -> str:
    return "the first number" if count == 1 else f"the first {count} numbers"


def _in_order(count: int) -> str:
    return "" if count == 1 else ", in the same order"


def _putting_back(count: int, gap: int | None) -> tuple[str, str]:
    place = "anywhere in the middle of the remaining row, but not at either end"
    if gap is not None:
        place = f"right after {_first(gap)} of the remaining row"
    them = "it" if count == 1 else "them"
    return (
        f"Take out {_first(count)}. Put {them} back {place}{_in_order(count)}.",
        f"I have placed {count} number{'s' * (count > 1)}.",
    )
