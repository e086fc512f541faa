from pydantic import PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict


class StoreSettings(BaseSettings):
    """Each field is read from `DRMAP_` and its name in capitals."""

    model_config = SettingsConfigDict(env_prefix="DRMAP_", env_ignore_empty=True)

    redis_url: str = "redis://127.0.0.1:6379/0"
    cache_bytes: PositiveInt = 2 << 30
    history_limit: PositiveInt = 100_000
    job_retention_seconds: PositiveInt = 24 * 3600
    redelivery_seconds: PositiveInt = 60
