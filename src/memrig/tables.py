"""The one reader of users' tables (CSV, TSV, xlsx), and the CSV writer that it can read back."""

import csv
import datetime
import difflib
import io
import math
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from memrig.errors import MemrigError, listing
from memrig.files import write_text

MAX_BYTES = 32 * 2**20  # of a text file, or of an xlsx file once unpacked
MAX_CELLS = 2_000_000
_HEADER_ROWS = 50  # how many filled rows are searched for the header
_SPLIT_IT = "Remove what is not needed, or split the table into several files."
_SAVE_AS = "Open it in a spreadsheet and save it as .xlsx or as 'CSV UTF-8'."

_FORMULA = re.compile(r"['\s]*[=+\-@]")
_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_GROUPED = re.compile(r"([-+]?[1-9]\d{0,2}([., '\u2019])\d{3}(?:\2\d{3})*)((?!\2)[.,]\d+)?")
_CLOCK = re.compile(r"(?:(\d{1,6}):(?=[0-5]?\d:))?(\d{1,6}):([0-5]\d(?:[.,]\d+)?)")
_DURATION = re.compile(
    r"(?:([\d.,]+) ?(?:h|hrs?|hours?) ?)?(?:([\d.,]+) ?(?:m|mins?|minutes?) ?)?"
    r"(?:([\d.,]+) ?(?:s|secs?|seconds?))?(?:([\d.,]+) ?ms)?"
)
_FLAGS = dict.fromkeys(["yes", "y", "true", "1", "x"], True)
_FLAGS |= dict.fromkeys(["no", "n", "false", "0", ""], False)


class _Cell(NamedTuple):
    text: str
    value: object = None  # what a spreadsheet stores, where the text could be misread
    shown_as: str = ""  # the spreadsheet's number format
    fault: str = ""


_Line = tuple[int, list[_Cell]]


@dataclass(frozen=True)
class Row:
    """One row. Columns go by the names given to `read_table`, whatever the file calls them."""

    line: int
    where: str
    _cells: Mapping[str, _Cell]
    _decimal_comma_columns: frozenset[str] = field(repr=False)

    def error(self, problem: str, next_step: str) -> MemrigError:
        return MemrigError(f"{self.where}: {problem}", next_step)

    def text(self, column: str) -> str:
        cell = self._cells[column]
        if cell.fault:
            raise self.error(f"'{column}' {cell.fault}.", f"Type the value in. Or: {_SAVE_AS}")
        return cell.text

    def number(self, column: str) -> float:
        return self._number(column, self.text(column), "a number", "75 or 75.5")

    def seconds(self, column: str) -> float:
        """A time of 0 or more. With one colon it is minutes and seconds."""
        text, cell = " ".join(self.text(column).casefold().split()), self._cells[column]
        wanted = "a time", "75, 75.5, 1:15 or 00:01:15.0"
        if isinstance(cell.value, datetime.timedelta):
            seconds = cell.value.total_seconds()
            shown = re.sub(r'\[\$[^]]*]|"[^"]*"', "", cell.shown_as).casefold()
            if (seconds and "s" not in shown) or (seconds >= 3600 and shown.startswith("m")):
                raise self.error(
                    f"'{column}' is stored as {text} (hours:minutes:seconds), but the cell's "
                    "format hides part of that. A spreadsheet turns a typed 1:15 into 1 h 15 min.",
                    "Type the time in seconds (75), or in full (0:01:15) in a cell that shows it.",
                )
        elif clock := _CLOCK.fullmatch(text):
            whole_minutes = 60 * int(clock[1] or 0) + int(clock[2])
            seconds = round(60 * whole_minutes + float(clock[3].replace(",", ".")), 9)
        elif text and (duration := _DURATION.fullmatch(text)):
            parts = zip(duration.groups(), (3600, 60, 1, 0.001), strict=True)
            seconds = round(sum(self._number(column, n, *wanted) * u for n, u in parts if n), 9)
        else:
            seconds = self._number(column, text, *wanted)
        if seconds < 0:
            raise self._not_a(column, "a time", "0 or more seconds")
        return seconds

    def flag(self, column: str) -> bool:
        flag = _FLAGS.get(self.text(column).casefold())
        if flag is None:
            raise self._not_a(column, "yes or no", "yes, no, true, false, 1, 0, x or nothing")
        return flag

    def _number(self, column: str, text: str, kind: str, examples: str) -> float:
        text = " ".join(text.replace("\u2212", "-").split())
        grouped = _GROUPED.fullmatch(text) if self._cells[column].value is None else None
        if grouped:
            whole, mark, fraction = grouped.groups("")
            if fraction or mark not in ".," or whole.count(mark) > 1:
                text = whole.replace(mark, "") + fraction
            elif mark == "," or column in self._decimal_comma_columns:
                decimal, thousands = text.replace(",", "."), text.replace(mark, "")
                raise self.error(
                    f"'{column}' is '{text}', which could mean {decimal} or {thousands}.",
                    f"Write {decimal}0 or {thousands}, or save the table as .xlsx.",
                )
        text = text.replace(",", ".")
        if not (_NUMBER.fullmatch(text) and math.isfinite(float(text))):
            raise self._not_a(column, kind, examples)
        return float(text)

    def _not_a(self, column: str, kind: str, examples: str) -> MemrigError:
        text = self.text(column)
        found = f"{_brief(text)!r}, which is not {kind}" if text else "empty"
        return self.error(f"'{column}' is {found}.", f"Write it as {examples}.")


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    aliases: Mapping[str, Sequence[str]] = {},
) -> list[Row]:
    """The filled rows below the header. `aliases` gives other headings that a column may have."""
    path = Path(path)
    content = _content(path)
    wanted = _Wanted(required, {c: (c, *aliases.get(c, ())) for c in (*required, *optional)})
    read = _workbook_table if content.startswith(b"PK\x03\x04") else _text_table
    place, (header_line, header), lines = read(path, content, wanted)

    headings = [_key(cell.text) for cell in header]
    positions = wanted.positions(header)
    claimed = [index for indexes in positions.values() for index in indexes[1:]]
    first_use: dict[str, int] = {}
    for index, heading in enumerate(headings):
        if index in claimed or (heading and first_use.setdefault(heading, index) != index):
            raise MemrigError(
                f"{place} {header_line}: '{_brief(header[index].text)}' repeats another column.",
                "Rename or remove one of the two.",
            )

    records = []
    for line, cells in lines:
        if len(cells) > len(header):
            raise MemrigError(
                f"{place} {line}: there are more cells than the header has columns "
                f"({len(cells)} against {len(header)}); the last is {_brief(cells[-1].text)!r}.",
                "Give that column a heading, or put quotes round a cell that holds the separator.",
            )
        record = dict.fromkeys(wanted.headings, _Cell(""))
        record.update((name, cells[at[0]]) for name, at in positions.items() if at[0] < len(cells))
        records.append((line, record))
    decimal_commas = frozenset(
        name
        for name in positions
        if any(re.match(r"[-+]?[\d.]+,\d+[ a-z]*$", record[name].text) for _, record in records)
    )
    return [Row(line, f"{place} {line}", record, decimal_commas) for line, record in records]


def write_table(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Writes a CSV file atomically. Its byte-order mark tells Excel that it is UTF-8."""
    buffer = io.StringIO()
    csv.writer(buffer).writerows([as_text(cell) for cell in row] for row in (header, *rows))
    write_text(Path(path), "\ufeff" + buffer.getvalue())


def as_text(cell: object) -> str:
    """The cell for a CSV file, behind an apostrophe if a spreadsheet would run it as a formula."""
    text = "" if cell is None else str(cell)
    return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _text_cell(text: str) -> _Cell:
    text = text.strip()
    return _Cell(text[1:].strip() if text.startswith("'") and _FORMULA.match(text) else text)


def _key(heading: str) -> str:
    return re.sub(r"[\s_\-\u2010-\u2015\u200b\ufeff]+", "", heading).casefold()


def _brief(text: str) -> str:
    return text if len(text) <= 60 else text[:57] + "..."


@dataclass(frozen=True)
class _Wanted:
    required: Sequence[str]
    headings: Mapping[str, Sequence[str]]  # each column's own name, then its aliases

    def positions(self, cells: list[_Cell]) -> dict[str, list[int]]:
        """Where each column stands. Aliases count only when its own name is absent."""
        keys = [_key(cell.text) for cell in cells]
        positions = {}
        for column, names in self.headings.items():
            accepted = {_key(column)} if _key(column) in keys else set(map(_key, names))
            if indexes := [index for index, key in enumerate(keys) if key in accepted]:
                positions[column] = indexes
        return positions

    def fit(self, line: _Line) -> tuple[int, int, int]:
        """Ranks candidates for the header: by columns found, then by width."""
        found = self.positions(line[1])
        complete = all(column in found for column in self.required)
        width = sum(bool(cell.text) for cell in line[1])
        # Among complete candidates the first wins: a wider one below it is a ragged row.
        return sum(c in found for c in self.required), len(found), -line[0] if complete else width

    def check(self, path: Path, place: str, header: _Line | None) -> _Line:
        columns = listing(self.required, 20)
        if header is None:
            raise MemrigError(f"{path} is empty.", f"Add a header with the columns {columns}.")
        found = self.positions(header[1])
        if missing := [column for column in self.required if column not in found]:
            used = {index for indexes in found.values() for index in indexes}
            spare = {_key(_brief(c.text)): c.text for i, c in enumerate(header[1]) if i not in used}
            near = difflib.get_close_matches(_key(missing[0]), filter(None, spare), 1, cutoff=0.5)
            seen = listing(repr(_brief(cell.text)) for cell in header[1] if cell.text)
            raise MemrigError(
                f"{place} {header[0]}: no column is headed {listing(map(repr, missing))}. "
                + (f"The nearest is {_brief(spare[near[0]])!r}." if near else f"Found {seen}."),
                f"Rename or add columns, so that the header has {columns}.",
            )
        return header


def _content(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise MemrigError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from error
    _check_size(path, len(content))
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise MemrigError(f"{path} is an old .xls workbook, or has a password.", _SAVE_AS)
    return content


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise MemrigError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB.", _SPLIT_IT)


def _filled(path: Path, lines: Iterable[_Line]) -> Iterator[_Line]:
    """Drops empty rows and trailing empty cells."""
    count = 0
    for line, cells in lines:
        count += len(cells) or 1
        if count > MAX_CELLS:
            raise MemrigError(f"{path} is over the limit of {MAX_CELLS:,} cells.", _SPLIT_IT)
        while cells and not (cells[-1].text or cells[-1].fault):
            cells.pop()
        if cells:
            yield line, cells


def _text_table(path: Path, content: bytes, wanted: _Wanted) -> tuple[str, _Line, Iterable[_Line]]:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise MemrigError(f"{path}, line {line}: the text is not UTF-8.", _SAVE_AS) from error
    if max(map(text.count, ",;\t|\n\r")) > MAX_CELLS:
        raise MemrigError(f"{path} is over the limit of {MAX_CELLS:,} cells.", _SPLIT_IT)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))
    place, source = f"{path}, line", io.StringIO(text, newline="").readlines()

    def lines(separator: str, start: int = 0, strict: bool = False) -> Iterator[_Line]:
        reader = csv.reader(
            source[start:], delimiter=separator, skipinitialspace=True, strict=strict
        )
        line = start + 1
        try:
            for cells in reader:
                yield line, [_text_cell(cell) for cell in cells]
                line = start + reader.line_num + 1
        except csv.Error as error:
            raise MemrigError(
                f"{place} {line}: a quoted cell does not end at its closing quote ({error}).",
                'Close the quote, and write a quote inside a cell twice: "a ""big"" dog".',
            ) from error

    declared = re.match(r'"?sep=([^"\r\n])"?[,;]*[\r\n]', text, re.IGNORECASE)
    candidates = [
        (line, separator)
        for separator in (declared[1] if declared else ",;\t|")
        for line in islice(_filled(path, lines(separator, bool(declared))), _HEADER_ROWS)
    ]
    best, separator = max(candidates, key=lambda c: wanted.fit(c[0]), default=(None, ","))
    header = wanted.check(path, place, best)
    return place, header, islice(_filled(path, lines(separator, header[0] - 1, True)), 1, None)


def _workbook_table(
    path: Path, content: bytes, wanted: _Wanted
) -> tuple[str, _Line, Iterable[_Line]]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
        sheets = _sheets(path, content)
    except MemrigError:
        raise
    except Exception as error:  # openpyxl lets through whatever a damaged file makes it raise
        raise MemrigError(f"{path} is not a readable .xlsx file ({error}).", _SAVE_AS) from error
    headers = {name: max(rows[:_HEADER_ROWS], key=wanted.fit) for name, rows in sheets.items()}
    fitting = [name for name in headers if wanted.fit(headers[name])[0] == len(wanted.required)]
    if len(fitting) > 1:
        raise MemrigError(
            f"{path}: the sheets {listing(map(repr, fitting))} all have the table's columns.",
            "Put the rows on one sheet, and hide or delete the others.",
        )
    name = max(headers, key=lambda name: wanted.fit(headers[name]), default="")
    place = f"{path}, sheet '{name}', line" if len(sheets) > 1 else f"{path}, line"
    header = wanted.check(path, place, headers.get(name))
    return place, header, [line for line in sheets[name] if line[0] > header[0]]


def _sheets(path: Path, content: bytes) -> dict[str, list[_Line]]:
    """The filled rows of each visible sheet that has any."""
    import openpyxl  # slow to import, and most tables are text

    def lines(stored: Any, typed: Any) -> Iterator[_Line]:
        for sheet in stored, typed:
            sheet.reset_dimensions()  # some writers state a size that cuts rows off
        for line, rows in enumerate(zip(stored.rows, typed.rows, strict=True), start=1):
            yield line, [_sheet_cell(*cells) for cells in zip(*rows, strict=True)]

    def load(data_only: bool) -> Any:
        return closing(openpyxl.load_workbook(io.BytesIO(content), True, data_only=data_only))

    with warnings.catch_warnings(action="ignore"), load(True) as stored, load(False) as typed:
        visible = [sheet for sheet in stored.worksheets if sheet.sheet_state == "visible"]
        sheets = {s.title: list(_filled(path, lines(s, typed[s.title]))) for s in visible}
    return {name: rows for name, rows in sheets.items() if rows}


def _sheet_cell(stored: Any, typed: Any) -> _Cell:
    value = stored.value
    if value is None:
        uncomputed = typed.data_type == "f" and stored.data_type == "n"
        return _Cell("", fault="is a formula that was never calculated" if uncomputed else "")
    if stored.data_type == "e":
        return _Cell(value, fault=f"is the spreadsheet error {value}")
    if isinstance(value, str | bool):
        return _text_cell(str(value))
    shown_as = stored.number_format or ""
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if isinstance(value, int | float) and float(value).is_integer():
        # An id typed as 007 is stored as 7, and keeps its zeros only in the cell's format.
        width = len(shown_as) if re.fullmatch("0+", shown_as) else 0
        return _Cell(str(int(value)).zfill(width), value)
    return _Cell(str(value).removesuffix(" 00:00:00"), value, shown_as)
