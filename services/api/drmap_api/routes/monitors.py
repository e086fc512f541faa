"""Routes about monitors."""

from fastapi import APIRouter

router = APIRouter(prefix="/monitors")
