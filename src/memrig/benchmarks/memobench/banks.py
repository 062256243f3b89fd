"""Finds and reads the question banks."""

import json
from pathlib import Path
from typing import Any

from memrig.benchmarks.memobench.clips import Bank, Question, known_as, problem_of
from memrig.benchmarks.memobench.ids import ClipId
from memrig.benchmarks.memobench.layout import table
from memrig.benchmarks.memobench.listings import clip_id
from memrig.benchmarks.memobench.vqa import DIMENSIONS
from memrig.errors import MemrigError, suggest
from memrig.tables import Row, read_table

LIST_OF_BANKS = "failure-cases"
FINAL_QUESTIONS = "Final questions"
_PASSES_ON = {"Positive": "yes", "Negative": "no"}
_FIELDS = ("ID", "Dimension", "Dimension Polarity", "Question")
_COLUMNS = {name: column for column, name in DIMENSIONS.items()}
_NEXT_STEP = "Correct that question, or restore the published bank."


class Banks:
    """The clips in failure-cases.csv have banks. Without that list, file names tell which do."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._stems: dict[tuple[str, int], str] = {}
        if listed := table(folder, LIST_OF_BANKS):
            for row in read_table(listed, ["scene", "video_id", "folder"]):
                clip = clip_id(row, row.text("folder"))
                stem = bank_stem(row.text("scene"), int(row.number("video_id")))
                if self._stems.setdefault(clip.key, stem) != stem:
                    raise row.error(f"{clip} already has another bank.", "Keep one row for it.")
        else:
            for path in sorted(folder.glob("*-questions.*")):
                scene, _, number = path.stem[: -len("-questions")].rpartition("-")
                if named := ClipId.parse(f"{scene}_{number}"):
                    self._stems[named.key] = path.stem

    def of(self, clip: ClipId) -> Bank | None:
        stem = self._stems.get(clip.key)
        if stem is None:
            return None
        path = table(self._folder, stem)
        if path is None:
            missing = f"The bank {stem}.csv is missing."
            return Bank(problem=f"{missing} Copy it to the folder of {LIST_OF_BANKS}.csv.")
        try:
            with known_as(path, path.name):
                return Bank(questions=read_bank(path))
        except MemrigError as error:
            return Bank(problem=problem_of(error))


def bank_stem(scene: str, number: int) -> str:
    return f"{scene}-{number}-questions"


def read_bank(path: Path) -> tuple[Question, ...]:
    rows = read_table(path, [FINAL_QUESTIONS])
    if len(rows) != 1:
        raise MemrigError(f"{path} has {len(rows)} rows of questions.", "Give it exactly one.")
    row = rows[0]
    try:
        entries = json.loads(row.text(FINAL_QUESTIONS))
    except (ValueError, RecursionError) as error:
        raise row.error(f"'{FINAL_QUESTIONS}' is not JSON ({error}).", _NEXT_STEP) from error
    if not (entries and isinstance(entries, list)):
        raise row.error(f"'{FINAL_QUESTIONS}' holds no list of questions.", _NEXT_STEP)
    questions: dict[int, Question] = {}
    for place, entry in enumerate(entries, 1):
        question = _question(row, place, entry)
        if questions.setdefault(question.number, question) is not question:
            raise row.error(f"two questions have the ID {question.number}.", _NEXT_STEP)
    return tuple(questions.values())


def _question(row: Row, place: int, entry: Any) -> Question:
    def wrong(problem: str) -> MemrigError:
        return row.error(f"question {place} of the list {problem}", _NEXT_STEP)

    def field(name: str) -> str:
        value = entry.get(name) if isinstance(entry, dict) else None
        if value is None or not str(value).strip():
            raise wrong(f"has no '{name}'.")
        return str(value).strip()

    def look_up(written: str, meanings: dict[str, str]) -> str:
        for name, meaning in meanings.items():
            if name.casefold() == written.casefold():
                return meaning
        raise wrong(f"has the unknown value '{written}'. {suggest(written, meanings)}")

    number, dimension, polarity, text = map(field, _FIELDS)
    if not (number.isdecimal() and len(number) < 10):
        raise wrong(f"has the ID '{number[:20]}', which is not a whole number.")
    return Question(
        number=int(number),
        dimension=look_up(dimension, _COLUMNS),
        text=text,
        passes_on=look_up(polarity, _PASSES_ON),
    )


def bank_cell(questions: tuple[Question, ...]) -> str:
    """The `Final questions` cell that `read_bank` reads."""
    polarities = {answer: name for name, answer in _PASSES_ON.items()}
    rows = [(q.number, DIMENSIONS[q.dimension], polarities[q.passes_on], q.text) for q in questions]
    return json.dumps([dict(zip(_FIELDS, row, strict=True)) for row in rows])
