"""How faithfully an embedding keeps distances."""
