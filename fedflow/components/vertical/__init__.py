"""Linear models over columns that different members hold. It is not a module itself."""
