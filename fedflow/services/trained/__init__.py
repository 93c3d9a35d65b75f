"""Find, deploy, move and predict with trained models."""
