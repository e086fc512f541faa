"""Drawing a report takes seconds of pure Python, so it runs in a process of its own."""

from datetime import datetime

from pydantic import TypeAdapter

from drcore.comparison.results import CompareReport


def html_of_json(result: bytes, date: datetime) -> str:
    from drcore.reports.comparison import comparison_page

    return comparison_page(TypeAdapter(CompareReport).validate_json(result), date).html()
