"""Drawing a report takes seconds of pure Python, so it runs in a process of its own."""

from pydantic import TypeAdapter

from drcore.comparison.results import CompareReport


def html_of_json(result: bytes) -> str:
    from drcore.reports.comparison import compare_html

    return compare_html(TypeAdapter(CompareReport).validate_json(result))
