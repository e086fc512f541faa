"""The least that any gateway must do for a point: parse the body, and one XADD."""

import os

from fastapi import FastAPI
from pydantic import BaseModel
from redis.asyncio import Redis

app, redis = FastAPI(), Redis.from_url(os.environ["DRMAP_REDIS_URL"])


class Body(BaseModel):
    basemap_id: str
    points: list[list[float]]


@app.post("/addplot")
async def addplot(body: Body) -> dict[str, int]:
    await redis.xadd("bare", {"values": len(body.points[0])}, maxlen=1000)
    return {"points": len(body.points)}
