"""Rows from a CSV or JSON Lines file, as people and spreadsheets save them."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from ifixai.errors import InputError
from ifixai.text import listed, shorten, suggestion

MAX_BYTES = 200_000_000
MAX_ROWS = 1_000_000
MAX_COLUMNS = 20_000
MAX_LINE_CHARS = 20_000_000
TITLE_ROWS = 20
_SAVE_AS = "Save it as UTF-8 (in a spreadsheet: CSV UTF-8)."


@dataclass(frozen=True)
class Row:
    path: Path
    line: int
    cells: Mapping[str, Any]
    """By column name, in lower case with underscores."""

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.path}, line {self.line}: {problem}")

    def text(self, column: str) -> str:
        return _text(self.cells.get(column))

    def required(self, column: str) -> str:
        if not (text := self.text(column)):
            raise self.error(f"there is no {column}.")
        return text

    def items(self, column: str, separators: str, *, keep_empty: bool = False) -> list[str]:
        """A JSON list, or text split at any of the separators."""
        value = self.cells.get(column)
        if isinstance(value, str) and re.match(r"\s*\[\s*[\"'\]]", value):
            try:
                value = json.loads(value, parse_float=str, parse_int=str)
            except (ValueError, RecursionError):
                raise self.error(f'{column} looks like a list, but is not JSON. Write it as ["one", "two"].') from None
        items = value if isinstance(value, list) else re.split(f"[{re.escape(separators)}]", _text(value))
        if isinstance(value, dict) or any(isinstance(item, list | dict) for item in items):
            raise self.error(f"{column} must be a plain list of texts.")
        return [text for text in map(_text, items) if text or keep_empty]

    def local(self, column: str) -> Path:
        """A path, taken from the file's own folder."""
        if (path := beside(self.path, self.required(column))) is None:
            raise self.error(f"{column} is not a path: {shorten(self.text(column), 80)}")
        return path


def beside(file: Path, written: str) -> Path | None:
    """Where a path leads that was written in `file`, on any system. None when no file could have that name."""
    try:
        path = (file.parent / Path(written.replace("\\", "/")).expanduser()).resolve()
        path.exists()  # This raises for a name that is too long.
    except (OSError, RuntimeError, ValueError):
        return None
    return path


def read_rows(path: Path, marks: Sequence[str]) -> list[Row]:
    """`marks` are column names, any of which shows that a line is the header."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES // 1_000_000} MB. Split it.")
    if not any(line.strip() for line in _lines(path)):
        raise InputError(f"{path} is empty.")
    as_json = path.suffix.lower() in (".jsonl", ".ndjson", ".json")
    # Counted first, since a row takes far more memory than its text.
    records = filter(str.strip, _lines(path)) if as_json else islice(_csv_records(path, marks), 1, None)
    if next(islice(records, MAX_ROWS, None), None):
        raise InputError(f"{path} has over {MAX_ROWS:,} rows. Split it.")
    rows = list(_json_rows(path) if as_json else _csv_rows(path, marks))
    if not rows:
        raise InputError(f"{path} has no tasks.")
    return rows


def need_columns(rows: Sequence[Row], *columns: str) -> None:
    present = {name for row in rows for name in row.cells}
    for column in columns:
        if column not in present:
            near = suggestion(column, present - set(columns)).replace("Did you mean", "Is it")
            raise InputError(f"{rows[0].path} has no column named {column}; it has {listed(sorted(present))}.{near}")


def _text(value: Any) -> str:
    return "" if value is None else value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _column(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def _too_long(path: Path, line: int) -> InputError:
    return InputError(f"{path}, line {line}: a line or a quoted cell is over {MAX_LINE_CHARS:,} characters.")


def _lines(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARS + 1), ""), 1):
                if "\0" in line:
                    raise InputError(f"{path} holds a NUL character, as UTF-16 does. {_SAVE_AS}")
                if len(line) > MAX_LINE_CHARS:
                    raise _too_long(path, number)
                yield line
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. {_SAVE_AS}") from None


def _named(path: Path, line: int, names: Sequence[str]) -> list[str]:
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{path}, line {line}: there are over {MAX_COLUMNS:,} columns.")
    columns = [_column(name) for name in names]
    if twice := [name for name, count in Counter(columns).items() if name and count > 1]:
        raise InputError(f"{path}, line {line}: two columns are named {twice[0]}.")
    return columns


def _json_rows(path: Path) -> Iterator[Row]:
    for number, line in enumerate(_lines(path), 1):
        if not line.strip():
            continue
        try:
            # Numbers keep their spelling: an answer of 3.10 is not 3.1.
            cells = json.loads(line, parse_float=str, parse_int=str)
            json.dumps(cells, ensure_ascii=False).encode()
        except (ValueError, RecursionError):
            cells = None
        if not isinstance(cells, dict):
            problem = "this is not a JSON object. JSON Lines has one on each line, with no comma or list around it."
            raise InputError(f"{path}, line {number}: {problem}")
        yield Row(path, number, dict(zip(_named(path, number, list(cells)), cells.values(), strict=True)))


def _header(path: Path, marks: Sequence[str]) -> tuple[int, str]:
    """How many lines stand above the header, and its delimiter."""
    for above, line in enumerate(islice(_lines(path), TITLE_ROWS)):
        for delimiter in ",;\t|":
            names = [name for name in map(_column, line.split(delimiter, MAX_COLUMNS)) if name]
            if len(names) > 1 and set(names) & set(marks):
                return above, delimiter
    start = shorten(next(filter(str.strip, _lines(path)))[:1000], 80)
    raise InputError(f"{path} needs a header row with a column named {marks[0]} and the others. It starts: {start}")


def _csv_records(path: Path, marks: Sequence[str]) -> Iterator[tuple[int, str, list[str]]]:
    """The line number, delimiter and cells of the header, and of each row that is not blank."""
    above, delimiter = _header(path, marks)
    csv.field_size_limit(MAX_LINE_CHARS)
    reader = csv.reader(islice(_lines(path), above, None), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = above + 1
    try:
        for cells in reader:
            if "".join(cells).strip() not in ("", "```"):  # The latter ends a table copied from a chat.
                yield line, delimiter, cells
            line = above + reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise _too_long(path, line) from None
        raise InputError(
            f'{path}, line {line}: a quote is out of place. Inside a quoted cell, write " as "".'
        ) from None


def _csv_rows(path: Path, marks: Sequence[str]) -> Iterator[Row]:
    records = _csv_records(path, marks)
    line, delimiter, names = next(records)
    columns = _named(path, line, names)
    width = max((index + 1 for index, name in enumerate(columns) if name), default=0)
    for line, _, cells in records:
        row = Row(path, line, {name: cell for name, cell in zip(columns, cells, strict=False) if name})
        if "".join(cells[width:]).strip():
            raise row.error(f"there are more cells than columns. Put quotes around text that holds {delimiter!r}.")
        header_again = len(cells) == len(columns) and all(map(str.__eq__, map(_column, cells), columns))
        if any(cell.strip() for cell in row.cells.values()) and not header_again:
            yield row
