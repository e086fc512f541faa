import inspect

from pydantic import BaseModel, Field

from drcore.support.signatures import with_options


class Options(BaseModel):
    size: int = Field(3, description="How many.")
    name: str = Field("", description="Left to the function.")
    hidden: int = 0


@with_options(Options, without={"hidden"})
def make(name, *, quick=False, **options):
    """Make some.

    Args:
        name: What to call them.
        quick: Whether to hurry.

    Returns:
        The options.
    """
    return options


def test_a_models_fields_are_listed_with_their_defaults_and_meanings():
    assert str(inspect.signature(make)) == "(name, *, quick=False, size=3)"
    assert "    quick: Whether to hurry.\n    size: How many.\n\nReturns:" in make.__doc__
    assert "Left to the function" not in make.__doc__
    assert make("a", size=4) == {"size": 4}
