"""Routes about incidents."""

from fastapi import APIRouter

router = APIRouter(prefix="/incidents")
