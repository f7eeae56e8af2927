"""A module for each kind of figure. Its `charts` gives those that a run has data for."""
