"""Reports from clustermark's results files: `python -m clustermark report FILE`.

The command line is the whole public interface. Modules whose names begin with an underscore are
internal, and change without notice.
"""
