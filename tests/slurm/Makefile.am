EXTRA_DIST += tests/slurm/conftest.py tests/slurm/jobs.py tests/slurm/minicluster

ENDING_TESTS = tests/slurm/test_endings.py tests/slurm/test_hangs.py
TESTS += $(ENDING_TESTS)
EXTRA_DIST += $(ENDING_TESTS)
