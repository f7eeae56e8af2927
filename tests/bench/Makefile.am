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

bench-conversions: tests/gemm/oracle_conversions
	tests/gemm/oracle_conversions all

bench-cuda: clustermark$(EXEEXT) $(check_PROGRAMS) $(check_DATA)
	@CLUSTERMARK_BUILD_DIR='$(abs_builddir)' CLUSTERMARK_MPIEXEC='$(MPIEXEC)' \
		$(PYTHON) -B $(srcdir)/tests/bench/cuda_kernels.py

PYTHON_WITH_TORCH = python3
bench-torch: clustermark$(EXEEXT) source-root
	@CLUSTERMARK_BUILD_DIR='$(abs_builddir)' $(PYTHON_WITH_TORCH) -B $(srcdir)/tests/bench/against_torch.py

EXTRA_DIST += tests/bench/against_torch.py tests/bench/cuda_kernels.py \
	tests/bench/cuda/attention.py tests/bench/cuda/decode.py tests/bench/cuda/device.py \
	tests/bench/cuda/hopper.py tests/bench/cuda/inference.py tests/bench/cuda/moe.py \
	tests/bench/cuda/layers.py tests/bench/cuda/quant.py tests/bench/cuda/step.py

bench-overlap: clustermark$(EXEEXT)
	@CLUSTERMARK_BUILD_DIR='$(abs_builddir)' $(PYTHON) -B $(srcdir)/tests/bench/overlap.py
EXTRA_DIST += tests/bench/overlap.py

bench-report:
	@$(PYTHON) -B $(srcdir)/tests/bench/report.py

# The launcher binds each rank to a core.
bench-loops: tests/bench/bench$(EXEEXT)
	@export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1; status=0; \
	for ranks in 1 2; do \
		$(MPIEXEC) -np $$ranks --bind-to core tests/bench/bench $(BENCH) || status=1; \
	done; exit $$status

BENCHES = scale check judge verdict report torch overlap
if HAVE_EMULATOR
BENCHES += cuda conversions
endif

# BENCH=NAME chooses one of those, or one of the loops. A missed target does not stop the rest.
bench:
	@status=0; \
	for name in $(if $(BENCH),$(or $(filter $(BENCH),$(BENCHES) cuda conversions),loops),$(BENCHES) loops); do \
		$(MAKE) --no-print-directory bench-$$name || status=1; \
	done; exit $$status
.PHONY: bench bench-conversions bench-cuda bench-loops bench-overlap bench-report \
	bench-scale bench-torch
