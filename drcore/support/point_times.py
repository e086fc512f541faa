"""The type of a time that came with a user's point."""

from datetime import datetime
from typing import Annotated

from pydantic import WithJsonSchema

# Such a time may have no zone, which JSON Schema's format `date-time` would demand.
PointTime = Annotated[datetime, WithJsonSchema({"type": "string"}, mode="serialization")]
