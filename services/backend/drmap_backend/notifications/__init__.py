"""Messages about incidents, sent by workers to the destinations that the operator names."""
