"""Remove jobs, tables and files, on request or by age."""
