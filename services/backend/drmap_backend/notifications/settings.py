"""The operator's destinations. Addresses hold secrets, so no error quotes one."""

import json
import re
from collections import Counter
from typing import Any

from pydantic import HttpUrl, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from drcore.errors import InputError, prefix_errors
from drmap_backend.notifications.destinations import AppriseService, Destination, Webhook

# Each has a thread in every worker.
_MOST_DESTINATIONS = 100
_NAME = re.compile(r"\w[\w .-]{0,63}")


class NotificationSettings(BaseSettings):
    """Each field is read from `DRMAP_` and its name in capitals."""

    model_config = SettingsConfigDict(env_prefix="DRMAP_", env_ignore_empty=True)

    destinations: SecretStr = SecretStr("{}")
    public_url: HttpUrl | None = None

    @field_validator("public_url")
    @classmethod
    def _is_only_a_place(cls, url: HttpUrl | None) -> HttpUrl | None:
        if url and (url.username or url.password or url.query or url.fragment):
            raise ValueError("messages show it, so it must have no login, query or fragment")
        return url

    def read_destinations(self) -> dict[str, Destination]:
        with prefix_errors("DRMAP_DESTINATIONS"):
            found = {}
            for name, entry in _entries(self.destinations.get_secret_value()).items():
                with prefix_errors(name):
                    found[name] = self._destination(entry)
            return found

    def _destination(self, entry: object) -> Destination:
        match entry:
            case str():
                return AppriseService(entry, str(self.public_url or ""))
            case {"url": str(url), "secret": str(secret), **others} if not others:
                return Webhook(url, secret)
        raise InputError('expected an Apprise URL, or a webhook as {"url": "...", "secret": "..."}')


def _entries(text: str) -> dict[str, object]:
    try:
        entries = json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise InputError(f"this is not JSON: {error}") from None
    if not isinstance(entries, dict):
        raise InputError("expected a JSON object from names to destinations")
    if len(entries) > _MOST_DESTINATIONS:
        raise InputError(f"{len(entries)} destinations are too many; at most {_MOST_DESTINATIONS}")
    for number, name in enumerate(entries, 1):
        if not _NAME.fullmatch(name):
            raise InputError(
                f"the name of destination {number} must be 1 to 64 letters, digits, spaces, dots, "
                "hyphens or underscores, and begin with a letter or a digit"
            )
    return entries


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for name, count in Counter(name for name, _ in pairs).items():
        if count > 1 and _NAME.fullmatch(name):
            raise InputError(f"{name!r} is given {count} times")
    return dict(pairs)
