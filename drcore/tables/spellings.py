"""How people write numbers and missing values."""

import re
from collections.abc import Iterable
from typing import Literal

Decimal = Literal[".", ","]

MISSING = (
    "", "-", "--", "---", "–", "—", "?", ".", "NA", "N/A", "n.a.", "<NA>", "NaN", "-nan", "NaT",
    "NULL", "(null)", "None", "nil", "missing", "\\N", "#N/A", "#NV", "#DIV/0!", "#NULL!", "#NUM!",
    "#REF!", "#VALUE!",
)  # fmt: skip
_MISSING = frozenset(word.casefold() for word in MISSING)
_SPELLED_OUT = {"true": 1.0, "false": 0.0, "inf": float("inf"), "-inf": -float("inf")}
_SPACERS = " '\u2019\u00a0\u2009\u202f"
_SIGNS = re.compile(r"\((.+)\)|(.+)-")
# An id keeps its leading zeros, and the digits that a float would round.
EXACT_DIGITS = re.compile(r"0[0-9]+|[0-9]{16,}")


class _Convention:
    def __init__(self, decimal: str, thousands: str) -> None:
        groups = (
            rf"[1-9][0-9]{{0,2}}(?:{thousands}[0-9]{{2}})*(?:[{thousands}{_SPACERS}][0-9]{{3}})+"
        )
        digits = rf"(?:[0-9]+|{groups})(?:{decimal}[0-9]*)?|{decimal}[0-9]+"
        self._pattern = re.compile(
            rf"([-+−]?)(?:[$€£¥]\s?)?(-?)((?:{digits})(?:[eE][-+]?[0-9]+)?)\s?([%$€£¥]?)"
        )
        self._plain = str.maketrans(decimal[-1], ".", thousands[-1] + _SPACERS)

    def read(self, cell: str) -> float | None:
        if not (found := self._pattern.fullmatch(cell)):
            return None
        sign, inner_sign, digits, unit = found.groups()
        value = float(digits.translate(self._plain)) / (100 if unit == "%" else 1)
        return -value if sign in ("-", "−") or inner_sign else value


_POINT, _COMMA = _Convention(r"\.", ","), _Convention(",", r"\.")


def is_missing(cell: str) -> bool:
    return cell.casefold() in _MISSING


def readings_of(cell: str) -> tuple[float | None, float | None]:
    """The cell's number if the decimal mark is a point, and if it is a comma."""
    if (spelled := _SPELLED_OUT.get(cell.lower())) is not None:
        return spelled, spelled
    if negative := _SIGNS.fullmatch(cell):  # As accountants write it.
        cell = f"-{negative[1] or negative[2]}"
    return _POINT.read(cell), _COMMA.read(cell)


def is_number(cell: str) -> bool:
    return readings_of(cell) != (None, None)


def parse_number(cell: str, decimal: Decimal | None) -> float | None:
    """Without a known decimal mark, 1,234 is no number: it could be either."""
    point, comma = readings_of(cell)
    if decimal:
        return point if decimal == "." else comma
    if point is None:
        return comma
    return point if comma in (None, point) or "." in cell else None


def decimal_of(cells: Iterable[str]) -> tuple[Decimal | None, list[str]]:
    """The decimal mark that most cells show, and the cells that read differently under each."""
    points, commas, doubtful = 0, 0, []
    for cell in cells:
        point, comma = readings_of(cell)
        if point is None or comma is None:
            points, commas = points + (point is not None), commas + (comma is not None)
        elif point != comma:
            doubtful.append(cell)
    return ("," if commas > points else "." if points else None), doubtful


def ambiguity_message(cell: str) -> str:
    return (
        f"{cell!r} could have a decimal mark or a thousands separator; "
        "name the decimal mark with decimal=. or decimal=,"
    )
