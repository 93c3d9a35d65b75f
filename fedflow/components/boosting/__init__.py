"""What vertical and horizontal boosted trees share."""
