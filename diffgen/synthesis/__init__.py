"""Post-processing. Its only inputs are the spec and noisy results, so it costs no privacy."""
