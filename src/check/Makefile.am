libclustermark_a_SOURCES += \
	src/check/check.h src/check/epilogue.c src/check/examiner.c src/check/floors.c src/check/plan.c \
	src/check/retest.c src/cli/check.c

nobase_dist_pkgdata_DATA += jobs/check.sbatch \
	jobs/suites/check-1.yaml jobs/suites/check-2.yaml jobs/suites/check-3.yaml

CHECK_TESTS = tests/cli/test_check.py tests/emulator/test_check_gpus.py tests/slurm/test_check.py
TESTS += $(CHECK_TESTS)
EXTRA_DIST += $(CHECK_TESTS) tests/checks.py tests/bench/check.py

bench-check: clustermark$(EXEEXT) source-root
	@OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 CLUSTERMARK_MPIEXEC='$(MPIEXEC)' \
		$(PYTHON) -B $(srcdir)/tests/bench/check.py clustermark$(EXEEXT)
.PHONY: bench-check
