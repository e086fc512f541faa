"""A rerun of the DR Fidelity Benchmark (Yoshio Takaeda, toor Inc.)."""
