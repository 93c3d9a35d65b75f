"""Split points and bins, for the modules that bin columns and for trees."""
