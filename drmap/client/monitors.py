"""The client's calls about monitors."""

from drmap.client.connection import Connection


class MonitorCalls(Connection):
    pass
