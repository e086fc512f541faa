"""Pictures, and reports as one HTML file that needs nothing else."""
