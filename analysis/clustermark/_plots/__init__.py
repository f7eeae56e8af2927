"""A module for each kind of figure: it gathers the data, and `plot` returns the Figure."""
