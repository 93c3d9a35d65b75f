"""What a site does unasked: schedules, sweeps, and telling others of events."""
