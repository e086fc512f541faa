"""What the gateway and the workers share: one folder for each feature.

A feature's `schemas` are its requests and replies, its `store` keeps it in Redis, and its `service`
does its work by calling drcore.
"""
