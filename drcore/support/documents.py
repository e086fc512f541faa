"""Results are dataclasses. This is what lets them travel as JSON, and reach the OpenAPI file."""

from typing import Annotated

import numpy as np
import pydantic_core
from numpy.typing import NDArray
from pydantic import ConfigDict, GetPydanticSchema, with_config
from pydantic_core import core_schema

documented = with_config(ConfigDict(use_attribute_docstrings=True))
"""A decorator, by which the docstrings of a result's fields become their descriptions."""


def _array_from(listed: type) -> GetPydanticSchema:
    return GetPydanticSchema(
        lambda _, handler: core_schema.no_info_after_validator_function(np.array, handler(listed))
    )


# Arrays in Python, and lists in JSON.
FloatArray = Annotated[NDArray[np.float64], _array_from(list[float])]
FlagArray = Annotated[NDArray[np.bool_], _array_from(list[bool])]
PointArray = Annotated[NDArray[np.float64], _array_from(list[list[float]])]


def result_json(result: object) -> bytes:
    return pydantic_core.to_json(result, fallback=np.ndarray.tolist)
