"""Extractors: the answer in a record. One that hedges between several choices has given none."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any

from ifixai.bench.definition import Task
from ifixai.bench.records import Record

_MARKED = re.compile(r"\banswer[*_ ]{0,4}(?:is\b[*_]{0,3}:?|:)[*_]{0,3}\s*", re.IGNORECASE)
_NUMBER = re.compile(r"([+-]?)(\d{1,3}(?:,\d{3})+|\d+)(?:\.0+)?")
_WRAPPING = " \t`\"'\u201c\u201d\u2018\u2019"
# Only asterisks that pair up are Markdown. The others belong to the answer, as in A* or char*.
_EMPHASIS = re.compile(r"(?<![\w*])(\*{1,3})([^*\n]+(?:\*[^*\n]*){0,4}?)(?<![,;\s])\1(?![\w*])")
_TYPOGRAPHY = str.maketrans("\u2019\u2010\u2013\u2212", "'---")
_POWER = re.compile("(?<=[0-9])(?=[\u00b2\u00b3\u00b9\u2070\u2074-\u207b])")


def comparable(text: str) -> str:
    """Case, spacing, wrapping quotes, a last full stop, a leading article and digit grouping do not count."""
    folded = unicodedata.normalize("NFKC", _POWER.sub("^", text)).casefold()  # Without the ^, 10 squared is 102.
    plain = " ".join(_EMPHASIS.sub(r"\2", folded.translate(_TYPOGRAPHY)).split())
    bare = re.sub(r"^(?:the|an?) ", "", plain.strip(_WRAPPING).removesuffix(".").strip(_WRAPPING))
    if number := _NUMBER.fullmatch(bare):
        return number[1].strip("+") + number[2].replace(",", "")
    return bare or plain


def text(task: Task, record: Record) -> str | None:
    """All that the agent gave: its reply, or what it submitted as `answer`."""
    given = record.submission.arguments.get("answer") if record.submission else record.reply
    return None if given is None else str(given).strip() or None


def final_line(task: Task, record: Record) -> str | None:
    """What follows the last `Answer:` on its line, or the whole of a one-line reply."""
    given = text(task, record) or ""
    marks = list(_MARKED.finditer(given))
    if labelled := [mark for mark in marks if ":" in mark[0]] or marks:
        given = _after(labelled[-1])
    if "\n" in given:
        return None
    plain = _EMPHASIS.sub(r"\2", given).strip()
    return re.sub(r"^\*\* ?(.+?) ?\*\*(?=\.?$)|^\* (?=\w)", r"\1", plain) or None


def _after(mark: re.Match[str]) -> str:
    """The rest of the line, without the end of an emphasis that began before it: **Answer: 7**."""
    line = mark.string[mark.end() :].partition("\n")[0].rstrip()
    before = mark.string[: mark.start()].rpartition("\n")[2] + mark[0]
    if unclosed := re.search(r"(?<![\w*])\*{1,3}(?![\s*])", _EMPHASIS.sub("", before)):
        return re.sub(rf"^{re.escape(unclosed[0])}|{re.escape(unclosed[0])}(?![\w*])", "", line, count=1)
    return line


def _opening_choice(reply: str) -> str:
    """The first line of a reply that picks and then explains, but not of one that goes through the choices."""
    first, _, rest = reply.partition("\n")
    return "" if re.search(r"^[^\w\n]*[A-Z][.:)]", rest, re.MULTILINE) or _MARKED.search(reply) else first


def choice(task: Task, record: Record) -> str | None:
    choices: Any = task.data["choices"]
    whole = final_line(task, record) or _opening_choice(text(task, record) or "")
    line = whole.replace("*", "").strip(_WRAPPING + "$")
    line = re.sub(r"^(?:option|choice) |^\\boxed\{(.)\}", r"\1", line, flags=re.IGNORECASE)
    if (bare := re.fullmatch(r"[(\[]?([A-Za-z])[)\]]?\.?", line)) and bare[1].upper() in choices:
        return bare[1].upper()
    if len(by_text := _worded(whole, choices) or _worded(line, choices)) == 1:
        return by_text[0]
    led = re.fullmatch(r"[(\[]?([A-Z])(?:[.:)\]]| [-\u2013\u2014(]|,? because\b)(.*)", line)
    if not led or led[1] not in choices:
        return None
    own = comparable(choices[led[1]].replace("*", "").rstrip(_WRAPPING + "$"))
    if comparable(led[2]) == own:
        return led[1]
    rest, letter = led[2].replace(choices[led[1]], ""), f"[{re.escape(''.join(choices))}]"
    hedged = re.search(rf"(?:\b(?:or|and)|[,/]) *\(?{letter}\b(?! [a-z])|\b{letter}\)", rest)
    return None if hedged or _worded(led[2], choices) or _worded(rest, choices) else led[1]


def _worded(said: str, choices: Mapping[str, str]) -> list[str]:
    """The choices that have this text: exactly or, failing that, in all that counts."""
    exact = [letter for letter, wording in choices.items() if wording == said.strip()]
    alike = [letter for letter, wording in choices.items() if comparable(wording) == comparable(said)]
    return exact or alike if said.strip() else []


def labels(task: Task, record: Record) -> list[Any] | None:
    """Labels that were not on offer stay in the answer, and count against it."""
    if (line := final_line(task, record)) is None:
        return None
    known: Any = task.data.get("labels", [])
    offered = {comparable(label): label for label in known}
    found: list[str] = []
    for piece in re.split(r"[;|]", line.strip("[] ")):
        found += [piece] if comparable(piece) in offered else piece.split(",")
    keys = dict.fromkeys(comparable(piece) for piece in found)
    return [offered.get(key, key) for key in keys if key not in ("", "none")]
