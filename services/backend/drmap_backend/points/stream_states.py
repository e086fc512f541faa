"""A stream's state as Redis holds it: a tag that tells it from any other, a space, and its bytes.

A state of format version 1 is only the drift's level, as text. So is that of a stream that is new.
"""

import base64
import secrets

from drcore.monitor.streams.stream import Stream

NEW = b"0.0"


def stream_of(state: bytes) -> Stream:
    level, _, saved = state.partition(b" ")
    # Only monitors show incidents, so a basemap's stream keeps those that are open and no more.
    return Stream.from_bytes(saved) if saved else Stream(float(level), keep=0)


def state_of(stream: Stream) -> bytes:
    return secrets.token_hex(8).encode() + b" " + stream.to_bytes()


def tag_of(state: bytes) -> bytes:
    return state[:64].partition(b" ")[0]


def as_text(state: bytes) -> str:
    """For a backup."""
    tag, space, saved = state.partition(b" ")
    return (tag + space + base64.b64encode(saved)).decode()


def from_text(text: str) -> bytes:
    tag, space, saved = text.encode().partition(b" ")
    return tag + space + base64.b64decode(saved)
