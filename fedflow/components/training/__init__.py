"""The parts that the modules which train a model share. It is not a module itself."""
