"""Each plot is a function of what `load` or `Results.select` gave, and returns a Matplotlib figure."""

__all__: list[str] = []
