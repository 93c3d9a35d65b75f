"""Routes that score new rows with a trained model."""
