"""Submit, find, steer and explain jobs."""
