import inspect
import re

import pytest

from docs.write_reference import parameters, public_objects, reference
from tests.support.data import ROOT

PUBLIC = dict(public_objects())


def test_the_reference_is_up_to_date():
    assert (ROOT / "docs/reference.md").read_text() == reference() + "\n", "run `make reference`"


@pytest.mark.parametrize("name", PUBLIC)
def test_each_public_function_explains_each_of_its_options(name):
    text = inspect.getdoc(PUBLIC[name])
    assert text
    explained = set(re.findall(r"^    \**(\w+): \S", text, re.MULTILINE))
    assert {parameter.name for parameter in parameters(PUBLIC[name])} - explained == set()
    assert ": None\n" not in text


@pytest.mark.parametrize("name", ["drcore.score", "drcore.compare", "drmap.Client.score"])
def test_help_shows_the_options_and_no_expanded_types(name):
    shown = str(inspect.signature(PUBLIC[name]))
    assert "labels" in shown
    assert "**" not in shown
    assert "numpy" not in shown
