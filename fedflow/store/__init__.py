"""Everything a site keeps: the database, and tables and models on disk."""
