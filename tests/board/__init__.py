"""A package, so that its browser and site end with its last test."""
