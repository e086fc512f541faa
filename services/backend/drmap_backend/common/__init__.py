"""What every feature's schemas are built from. Needs no Redis."""
