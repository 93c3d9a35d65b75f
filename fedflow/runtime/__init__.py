"""Inside a task process: the Context that modules are written against."""
