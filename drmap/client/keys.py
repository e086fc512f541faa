"""The client's calls about keys."""

from drmap.client.connection import Connection, path_of
from drmap_backend.access.schemas import Caller, Key, NewKey, Role


class KeyCalls(Connection):
    def create_key(self, name: str, role: Role) -> NewKey:
        """Make a key. Only the reply has its `secret`, which is another client's `api_key`.

        Args:
            name: Who or what will hold it. An acknowledgement records this name.
            role: `read`, `send`, `operate` or `admin`. Each includes those before it.
        """
        reply = self._call("POST", "/keys", json={"name": name, "role": role})
        return NewKey.model_validate_json(reply.content)

    def named_keys(self) -> list[Key]:
        """List the named keys, by name and without their secrets."""
        return self._get("/keys", list[Key])

    def revoke_key(self, name: str) -> None:
        """Revoke a key. Within a second every gateway refuses it and has ended its feeds.

        Args:
            name: The key's name, which is then free for a new key.
        """
        self._call("DELETE", path_of("keys", name))

    def caller(self) -> Caller:
        """Give the name and the role of this client's key."""
        return self._get("/keys/self", Caller)
