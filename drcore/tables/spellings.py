"""How people write numbers and missing values."""

import re
from collections.abc import Iterable
from typing import Literal

Decimal = Literal[".", ","]

MISSING_WORDS = (
    "", "-", "--", "---", "–", "—", "?", ".", "NA", "N/A", "n.a.", "<NA>", "NaN", "-nan", "NaT",
    "NULL", "(null)", "None", "nil", "missing", "\\N", "#N/A", "#NV", "#DIV/0!", "#NULL!", "#NUM!",
    "#REF!", "#VALUE!",
)  # fmt: skip
_MISSING = frozenset(word.casefold() for word in MISSING_WORDS)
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
        self._pattern = re.compile(
            rf"([-+−]?)(?:[$€£¥]\s?)?(-?)((?:{digits})(?:[eE][-+]?[0-9]+)?)\s?([%$€£¥]?)"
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


def _parse_both_ways(cell: str) -> tuple[float | None, float | None]:
    """The cell's number if the decimal mark is a point, and if it is a comma."""
    if (spelled := _SPELLED_OUT.get(cell.lower())) is not None:
        return spelled, spelled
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
        point, comma = _parse_both_ways(cell)
        if point is None or comma is None:
            points += point is not None
            commas += comma is not None
        elif point != comma:
            ambiguous.append(cell)
    if commas > points:
        return ",", ambiguous
    return ("." if points else None), ambiguous


def ambiguity_message(cell: str) -> str:
    return (
        f"{cell!r} could have a decimal mark or a thousands separator; "
        "name the decimal mark with decimal=. or decimal=,"
    )
