"""Start, watch and stop attempts."""
