"""Routes for the checkpoints that a training job kept."""
