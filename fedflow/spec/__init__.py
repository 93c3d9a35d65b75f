"""What a job is: DSL, conf, states and ids. Values in, values out; no I/O."""
