from typing import Annotated, Literal

from pydantic import Field, PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict

PATIENCE_SECONDS = 5
"""How long Redis may take to answer."""


class StoreSettings(BaseSettings):
    """Each field is read from `DRMAP_` and its name in capitals."""

    model_config = SettingsConfigDict(env_prefix="DRMAP_", env_ignore_empty=True)

    redis_url: str = "redis://127.0.0.1:6379/0"
    cache_bytes: PositiveInt = 2 << 30
    history_limit: PositiveInt = 100_000
    job_retention_seconds: PositiveInt = 24 * 3600
    history_bytes: PositiveInt = 256 << 20
    summary_days: PositiveInt = 400
    dataset_retention_seconds: PositiveInt = 7 * 24 * 3600
    job_seconds: PositiveInt = 6 * 3600
    lease_seconds: Annotated[int, Field(ge=3)] = 20
    max_open_jobs: PositiveInt = 1000
    log_level: Literal["debug", "info", "warning", "error"] = "info"
