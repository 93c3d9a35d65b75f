"""The processes behind `fedflow server`."""
