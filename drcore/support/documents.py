"""A decorator for results that are dataclasses: their fields' docstrings reach the OpenAPI file."""

from pydantic import ConfigDict, with_config

documented = with_config(ConfigDict(use_attribute_docstrings=True))
