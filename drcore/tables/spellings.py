"""How people and their instruments write numbers, units and missing values."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

from drcore.errors import UnsettledError

Decimal = Literal[".", ","]

MISSING_WORDS = (
    "", "-", "--", "---", "–", "—", "?", ".", "NA", "N/A", "n.a.", "<NA>", "NaN", "-nan", "NaT",
    "NULL", "(null)", "None", "nil", "missing", "\\N", "#N/A", "#NV", "#DIV/0!", "#NULL!", "#NUM!",
    "#REF!", "#VALUE!",
)  # fmt: skip
# What historians write in place of a reading. In a column of text these are ordinary levels.
STATUS_WORDS = (
    "Bad", "Bad Input", "Bad Quality", "Calc Failed", "Comm Fail", "Configure", "I/O Timeout",
    "Intf Shut", "Invalid Data", "No Data", "No Result", "No Sample", "Not Connect", "Out of Serv",
    "Over Range", "Pt Created", "Scan Off", "Scan Timeout", "Shutdown", "Under Range", "Unit Down",
    "unavailable", "undefined", "unknown",
)  # fmt: skip
# A pattern for a quality that says so, in any letter case.
BAD_QUALITY = "^(bad|" + "|".join(STATUS_WORDS) + ")"
_MISSING = frozenset(word.casefold() for word in MISSING_WORDS)
_NO_READING = _MISSING | {word.casefold() for word in STATUS_WORDS}
_QUANTITY = re.compile(r"([^a-zA-Z]{0,30}\d(?:[eE][-+]?\d+)?)\s?((?:[^\W\d_]|[°‰%/])[^,;]{0,14})")
_UNIT = re.compile(
    r"[\[(].*[\])]|.{0,8}[°%/³²µΩ].{0,8}|units?|[Dd]eg ?[CF]|rpm|pp[mb]|psi[ag]?|min|sec|pH|dB|Nm"
    r"|[kMmch]?(?:[msglLtVAWNJKCFh]|Pa|bar[ag]?|Hz|Wh|VA)"
)
_UNIT_VOTERS = 300
# East Asian keyboards type digits and signs in wide forms.
_FROM_FULL_WIDTH = {0xFEE0 + ord(mark): mark for mark in "0123456789+-.,%"}
_SPELLED_OUT = {"true": 1.0, "false": 0.0, "inf": float("inf"), "-inf": -float("inf")}
# Spaces and apostrophes, which separate thousands whatever the decimal mark is.
_GROUP_MARKS = " '\u2019\u00a0\u2009\u202f"
# Accountants write a negative number as `(12)` or `12-`.
_ACCOUNTING_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")
# Digits that stay text, because a float would lose their leading zeros or round them.
ID_DIGITS = re.compile(r"0[0-9]+|[0-9]{16,}")


class _Convention:
    """A way to write numbers. The two marks are given as regular expressions."""

    def __init__(self, decimal: str, thousands: str) -> None:
        # Groups of two digits are for Indian numbers, such as 1,23,456.
        pairs = rf"(?:{thousands}[0-9]{{2}})*"
        groups = rf"[1-9][0-9]{{0,2}}{pairs}(?:[{thousands}{_GROUP_MARKS}][0-9]{{3}})+"
        digits = rf"(?:[0-9]+|{groups})(?:{decimal}[0-9]*)?|{decimal}[0-9]+"
        # An apostrophe in front keeps a spreadsheet from taking `-4` for a formula.
        self._pattern = re.compile(
            rf"'?(?:([-+−]) *)?(?:[$€£¥]\s?)?(-?)((?:{digits})(?:[eE][-+]?[0-9]+)?)\s?([%$€£¥]?)"
        )
        self._to_plain = str.maketrans(decimal[-1], ".", thousands[-1] + _GROUP_MARKS)

    def parse(self, cell: str) -> float | None:
        if not (found := self._pattern.fullmatch(cell)):
            return None
        sign, inner_sign, digits, unit = found.groups()
        value = float(digits.translate(self._to_plain)) / (100 if unit == "%" else 1)
        return -value if sign in ("-", "−") or inner_sign else value


_POINT = _Convention(decimal=r"\.", thousands=",")
_COMMA = _Convention(decimal=",", thousands=r"\.")


def is_missing(cell: str) -> bool:
    return cell.casefold() in _MISSING


def is_no_reading(cell: str) -> bool:
    """Whether the cell counts as empty in a column of numbers."""
    return cell.casefold() in _NO_READING


def split_unit(cell: str) -> tuple[str, str]:
    """`5.1 bar` as its number and its unit. Any other cell stays whole, with no unit."""
    found = _QUANTITY.fullmatch(cell)
    if not found or is_number(cell) or not is_number(found[1]):
        return cell, ""
    # Close to a whole number, a long tail makes a code such as `3fa85f`, and no quantity.
    is_code = cell == found[1] + found[2] and found[1].isdecimal() and len(found[2]) > 3
    return (cell, "") if is_code and not is_unit(found[2]) else (found[1], found[2])


def is_unit(word: str) -> bool:
    """Whether the word is a usual unit, or is written like one."""
    return _UNIT.fullmatch(word) is not None


def commonest_unit(words: Sequence[str]) -> str:
    """The unit that most of a column's words with one have; empty if none has."""
    units = Counter(split_unit(word)[1] for word in words[:_UNIT_VOTERS])
    return max(filter(None, units), key=units.__getitem__, default="")


def _parse_both_ways(cell: str) -> tuple[float | None, float | None]:
    """The cell's number if the decimal mark is a point, and if it is a comma."""
    if (spelled := _SPELLED_OUT.get(cell.lower())) is not None:
        return spelled, spelled
    if not cell.isascii():
        cell = cell.translate(_FROM_FULL_WIDTH)
    if negative := _ACCOUNTING_NEGATIVE.fullmatch(cell):
        cell = f"-{negative[1] or negative[2]}"
    return _POINT.parse(cell), _COMMA.parse(cell)


def is_number(cell: str) -> bool:
    return _parse_both_ways(cell) != (None, None)


def parse_number(cell: str, decimal: Decimal | None) -> float | None:
    """The cell's number, or None. With no known mark, `1.234` is a fraction and `1,234` is None."""
    point, comma = _parse_both_ways(cell)
    if decimal:
        return point if decimal == "." else comma
    if point is None:
        return comma
    return point if comma in (None, point) or "." in cell else None


def vote_on_decimal(cells: Iterable[str]) -> tuple[Decimal | None, list[str]]:
    """The decimal mark that most cells show, and the cells that read differently under each."""
    points = commas = 0
    ambiguous = []
    for cell in cells:
        point, comma = _parse_both_ways(split_unit(cell)[0])
        if point is None or comma is None:
            points += point is not None
            commas += comma is not None
        elif point != comma:
            ambiguous.append(cell)
    if commas > points:
        return ",", ambiguous
    return ("." if points else None), ambiguous


def ambiguity_error(cell: str) -> UnsettledError:
    return UnsettledError(
        f"{cell!r} could have a decimal mark or a thousands separator; "
        "name the decimal mark with decimal=. or decimal=,",
        "decimal",
    )
