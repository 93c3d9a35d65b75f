"""The Python client. Its public names are those that the `fedflow` package exports."""
