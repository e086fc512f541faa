"""The HTTP contract as types, shared by the gateway, the worker and the client."""
