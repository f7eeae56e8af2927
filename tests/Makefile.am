EXTRA_DIST += ruff.toml tests/cases.py tests/collective_cases.py tests/conftest.py tests/leaks.supp
TEST_EXTENSIONS = .py
PY_LOG_COMPILER = $(PYTHON) -B -m pytest -q -rs -p no:cacheprovider
AM_TESTS_ENVIRONMENT = \
	export CLUSTERMARK_BUILD_DIR='$(abs_builddir)' CLUSTERMARK_MPIEXEC='$(MPIEXEC)';

UNIT_TESTS = tests/unit/cpu_device tests/unit/energy tests/unit/patterns tests/unit/statistics
UNIT_TESTS += tests/unit/stall
if HAVE_CMOCKA
check_PROGRAMS += $(UNIT_TESTS)
TESTS += $(UNIT_TESTS)
endif
UNIT_CPPFLAGS = $(AM_CPPFLAGS) $(CMOCKA_CFLAGS) -DCM_SIMD_BYTES=16
UNIT_LIBS = $(CMOCKA_LIBS) $(PRODUCT_LIBS)

tests_unit_cpu_device_SOURCES = tests/unit/cpu_device.c tests/unit/unit.h
tests_unit_cpu_device_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_unit_cpu_device_LDADD = $(UNIT_LIBS)
tests_unit_energy_SOURCES = tests/unit/energy.c
tests_unit_energy_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_unit_energy_LDADD = $(UNIT_LIBS)
tests_unit_patterns_SOURCES = tests/unit/patterns.c
tests_unit_patterns_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_unit_patterns_LDADD = $(UNIT_LIBS)
tests_unit_stall_SOURCES = tests/unit/stall.c
tests_unit_stall_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_unit_stall_LDADD = $(UNIT_LIBS)
tests_unit_statistics_SOURCES = tests/unit/statistics.c
tests_unit_statistics_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_unit_statistics_LDADD = $(UNIT_LIBS)

check_PROGRAMS += tests/cli/faulty tests/cli/teams
check_DATA += tests/cli/source-root
CLEANFILES += tests/cli/source-root
tests_cli_faulty_SOURCES = tests/cli/faulty.c tests/cli/unkind.c
tests_cli_faulty_CPPFLAGS = $(PRODUCT_CPPFLAGS)
tests_cli_faulty_LDADD = $(PRODUCT_LIBS)
check_PROGRAMS += tests/cli/tampered
tests_cli_tampered_SOURCES = tests/cli/tampered.c
tests_cli_tampered_CPPFLAGS = $(PRODUCT_CPPFLAGS)
tests_cli_tampered_LDADD = $(PRODUCT_LIBS)
tests_cli_teams_SOURCES = tests/cli/teams.c
tests_cli_teams_CPPFLAGS = $(PRODUCT_CPPFLAGS)
tests_cli_teams_LDADD = $(PRODUCT_LIBS)

# The real cuBLASLt takes a tenth of a second to load, in each of thousands of processes. Where there
# is no GPU, conftest.py has them load this folder's stand-in.
QUICK_CUBLASLT = tests/quick/libcublasLt.so.$(CUDA_MAJOR)
if HAVE_EMULATOR
check_DATA += $(QUICK_CUBLASLT)
CLEANFILES += $(QUICK_CUBLASLT)
endif
$(QUICK_CUBLASLT): tests/emulator/lib/libcublasLt.so$(EXEEXT)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && rm -f $@ && $(LN_S) ../emulator/lib/libcublasLt.so $@

PROGRAM_TESTS = \
	tests/cli/test_bad_input.py tests/cli/test_build.py tests/cli/test_faults.py \
	tests/cli/test_plans.py tests/cli/test_power.py tests/cli/test_quickstart.py \
	tests/cli/test_results.py tests/cli/test_workloads.py tests/emulator/test_product.py
PROGRAM_TESTS += tests/cli/test_released.py tests/cli/test_resume.py
PROGRAM_TESTS += tests/cli/test_collectives.py tests/emulator/test_gpu_collectives.py
TESTS += $(PROGRAM_TESTS)
EXTRA_DIST += $(PROGRAM_TESTS) tests/cli/field_data.py tests/cli/released

EXTRA_PROGRAMS += tests/bench/bench
CLEANFILES += tests/bench/bench
tests_bench_bench_SOURCES = tests/bench/baselines.c tests/bench/bench.c tests/bench/bench.h
tests_bench_bench_CPPFLAGS = $(PRODUCT_CPPFLAGS)
tests_bench_bench_CFLAGS = $(PRODUCT_CFLAGS)
tests_bench_bench_LDADD = $(PRODUCT_LIBS)

EXTRA_PROGRAMS += tests/bench/scale
CLEANFILES += tests/bench/scale
tests_bench_scale_SOURCES = tests/bench/crowd.c tests/bench/crowd.h tests/bench/scale.c
tests_bench_scale_CPPFLAGS = $(PRODUCT_CPPFLAGS)
tests_bench_scale_LDADD = $(PRODUCT_LIBS)

# Far more ranks than cores, so they yield as they wait.
bench-scale: tests/bench/scale$(EXEEXT)
	@export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_mpi_yield_when_idle=1 \
		OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe; \
	for ranks in 8 32 128; do \
		$(MPIEXEC) -np $$ranks --bind-to none tests/bench/scale || exit; \
	done; $(MPIEXEC) -np 1 tests/bench/scale 16384

# BENCH=NAME chooses one. The launcher binds each rank to a core.
bench: tests/bench/bench$(EXEEXT)
	@case '$(BENCH)' in '' | scale) $(MAKE) --no-print-directory bench-scale;; esac
	@case '$(BENCH)' in '' | check) $(MAKE) --no-print-directory bench-check;; esac
	@case '$(BENCH)' in '' | verdict) $(MAKE) --no-print-directory bench-verdict;; esac
	@case '$(BENCH)' in '' | report) $(PYTHON) -B $(srcdir)/tests/bench/report.py;; esac
	@export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1; status=0; \
	for ranks in 1 2; do \
		$(MPIEXEC) -np $$ranks --bind-to core tests/bench/bench $(BENCH) || status=1; \
	done; exit $$status
.PHONY: bench bench-scale
