"""A package, so that its sites end with its last test."""
