"""Run attempts on a Ray cluster. Only the driver and the actors import Ray, each in a process of its own."""
