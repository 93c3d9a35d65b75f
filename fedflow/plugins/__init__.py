"""The modules that a site's operator adds: packages, files and commands."""
