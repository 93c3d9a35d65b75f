"""Routes that make a table from a query on a source that the operator has configured."""
