from pydantic import NonNegativeFloat, PositiveInt

from drmap_store import StoreSettings


class GatewaySettings(StoreSettings):
    wait_seconds: NonNegativeFloat = 60
    max_body_bytes: PositiveInt = 2 << 30
