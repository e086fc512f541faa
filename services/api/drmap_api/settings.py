from pydantic import NonNegativeFloat, PositiveInt, SecretStr

from drmap_backend.common.settings import StoreSettings


class GatewaySettings(StoreSettings):
    wait_seconds: NonNegativeFloat = 60
    max_body_bytes: PositiveInt = 2 << 30
    api_key: SecretStr | None = None
    published_host: str | None = None
    """Where others reach the gateway, if that is not where it listens, as in a container."""
