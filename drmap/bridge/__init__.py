"""The MQTT bridge: messages go from a broker through a state file to the service, as rows."""
