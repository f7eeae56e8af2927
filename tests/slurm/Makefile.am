EXTRA_DIST += tests/slurm/conftest.py tests/slurm/minicluster
