"""Pure decisions about jobs, and the one loop that carries them out."""
