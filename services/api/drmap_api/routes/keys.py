"""Routes about keys."""

from fastapi import APIRouter

router = APIRouter(prefix="/keys")
