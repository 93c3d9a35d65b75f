"""What may leave a site, what will, and what did."""
