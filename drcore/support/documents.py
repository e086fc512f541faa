"""Results are plain dataclasses. Their docstrings describe the fields of the HTTP API too."""

from pydantic import ConfigDict, with_config

documented = with_config(ConfigDict(use_attribute_docstrings=True))
