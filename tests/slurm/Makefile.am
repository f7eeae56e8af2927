EXTRA_DIST += tests/slurm/conftest.py tests/slurm/jobs.py tests/slurm/minicluster

ENDING_TESTS = tests/slurm/test_endings.py tests/slurm/test_hangs.py
TESTS += $(ENDING_TESTS)
EXTRA_DIST += $(ENDING_TESTS)

TESTS += tests/slurm/test_walkthrough.py
EXTRA_DIST += tests/slurm/bad_blas.c tests/slurm/newcomer.py tests/slurm/test_walkthrough.py
