"""The client's calls about keys."""

from drmap.client.connection import Connection


class KeyCalls(Connection):
    pass
