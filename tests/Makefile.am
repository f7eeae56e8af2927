EXTRA_DIST += ruff.toml tests/cases.py tests/collective_cases.py tests/conftest.py tests/leaks.supp
EXTRA_DIST += tests/builds.py tests/folders.py tests/rapl.py
TEST_EXTENSIONS = .py
PY_LOG_COMPILER = $(PYTHON) -B -m pytest -q -rs -p no:cacheprovider
AM_TESTS_ENVIRONMENT = \
	export CLUSTERMARK_BUILD_DIR='$(abs_builddir)' CLUSTERMARK_MPIEXEC='$(MPIEXEC)';

UNIT_TESTS = tests/unit/cpu_device tests/unit/energy tests/unit/patterns tests/unit/statistics
UNIT_TESTS += tests/unit/environment tests/unit/stall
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
tests_unit_environment_SOURCES = tests/unit/environment.c
tests_unit_environment_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_unit_environment_LDADD = $(UNIT_LIBS)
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
	tests/cli/test_damage.py \
	tests/cli/test_results.py tests/cli/test_workloads.py tests/emulator/test_product.py
PROGRAM_TESTS += tests/cli/test_files.py
PROGRAM_TESTS += tests/cli/test_released.py tests/cli/test_resume.py
PROGRAM_TESTS += tests/cli/test_collectives.py tests/emulator/test_gpu_collectives.py
PROGRAM_TESTS += tests/cli/test_tables.py
TESTS += $(PROGRAM_TESTS)
EXTRA_DIST += $(PROGRAM_TESTS) tests/cli/field_data.py tests/cli/released
EXTRA_DIST += tests/make_released.py tests/released.py

TESTS += tests/cli/test_manual.py
EXTRA_DIST += tests/cli/test_manual.py tests/manual.py tests/manual_inputs.py tests/manual_runs.py
