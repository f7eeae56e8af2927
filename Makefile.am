ACLOCAL_AMFLAGS = -I m4

ARFLAGS = cr
AM_CPPFLAGS = -I$(srcdir)/include -I$(srcdir)
AM_CFLAGS = -std=gnu11 -pthread $(WARNING_CFLAGS) $(SANITIZER_CFLAGS)

# The fragments below add to these.
bin_PROGRAMS = clustermark
check_PROGRAMS =
check_DATA =
noinst_LIBRARIES =
noinst_DATA = source-root
EXTRA_PROGRAMS =
EXTRA_DIST = quickstart
CLEANFILES = source-root
TESTS =
nobase_dist_pkgdata_DATA =

# For the product's own code; the emulator needs none of it.
PRODUCT_CPPFLAGS = $(AM_CPPFLAGS) -DCM_DATADIR='"$(pkgdatadir)"' -DCM_NVCC='"$(NVCC)"' \
	-DCM_INCLUDEDIR='"$(includedir)"' $(MPI_CFLAGS) $(HDF5_CFLAGS) \
	$(CBLAS_CFLAGS) $(YAML_CFLAGS) $(JANSSON_CFLAGS) $(HWLOC_CFLAGS) $(NCCL_CFLAGS) $(CUDNN_CFLAGS) \
	$(CUDA_CFLAGS)
PRODUCT_CFLAGS = $(AM_CFLAGS) $(OPENMP_CFLAGS)
PRODUCT_LIBS = libclustermark.a $(SIMD_ARCHIVES) $(HDF5_LIBS) $(CBLAS_LIBS) $(YAML_LIBS) \
	$(JANSSON_LIBS) $(HWLOC_LIBS) $(ICONV_LIBS) $(NCCL_LIBS) $(CUDNN_LDFLAGS) $(CUDA_LIBS) $(MPI_LIBS) \
	$(OPENMP_CFLAGS)

# All but main(), so that tests and benchmarks link the same objects as the program.
noinst_LIBRARIES += libclustermark.a
libclustermark_a_SHORTNAME = cm
libclustermark_a_CPPFLAGS = $(PRODUCT_CPPFLAGS)
libclustermark_a_CFLAGS = $(PRODUCT_CFLAGS)
libclustermark_a_SOURCES = registry.c \
	include/clustermark/comm.h include/clustermark/device.h include/clustermark/dtype.h \
	include/clustermark/error.h include/clustermark/meter.h include/clustermark/model.h \
	include/clustermark/param.h include/clustermark/pattern.h include/clustermark/quoting.h \
	include/clustermark/reduction.h include/clustermark/workload.h

clustermark_SOURCES = src/cli/main.c
clustermark_LDADD = $(PRODUCT_LIBS)

# Beside the program, this tells it where its data files are while it is not installed.
source-root tests/cli/source-root: Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && echo '$(abs_srcdir)' >$@

# ptxas's account of registers and spills is kept in FILE.ptxas, where a test reads it.
SUFFIXES = .cu
.cu.o:
	$(AM_V_GEN)$(NVCC) -std=c++17 -cudart shared $(AM_CPPFLAGS) $(CUDA_GENCODE) $(WARNING_NVCCFLAGS) \
		$(NVCCFLAGS) -Xptxas -v -MMD -MP -MT $@ -MF $*.cu.d -c $< -o $@ 2>$*.ptxas; \
	status=$$?; grep -v -e '^ptxas info' -e 'bytes stack frame' $*.ptxas >&2; exit $$status

-include $(libclustermark_a_OBJECTS:.o=.cu.d)

clean-local:
	rm -f $(libclustermark_a_OBJECTS:.o=.cu.d) $(libclustermark_a_OBJECTS:.o=.ptxas)

# These have the longest tests, which should start first.
include $(srcdir)/tests/slurm/Makefile.am
include $(srcdir)/bundle/Makefile.am

include $(srcdir)/src/Makefile.am
include $(srcdir)/kernels/Makefile.am
include $(srcdir)/collectives/Makefile.am
include $(srcdir)/jobs/Makefile.am
include $(srcdir)/analysis/Makefile.am
include $(srcdir)/tests/Makefile.am
include $(srcdir)/tests/kernels.am
include $(srcdir)/tests/steps.am
include $(srcdir)/tests/bench/Makefile.am
include $(srcdir)/tests/emulator/Makefile.am
include $(srcdir)/src/meter/Makefile.am
include $(srcdir)/src/launch/Makefile.am
include $(srcdir)/src/study/Makefile.am
include $(srcdir)/src/import/Makefile.am
include $(srcdir)/src/perf/Makefile.am
include $(srcdir)/src/division/Makefile.am
include $(srcdir)/src/verdict/Makefile.am
include $(srcdir)/src/check/Makefile.am
include $(srcdir)/src/health/Makefile.am
include $(srcdir)/src/plugin/Makefile.am
include $(srcdir)/src/judge/Makefile.am
include $(srcdir)/src/trial/Makefile.am
include $(srcdir)/tests/fuzz/Makefile.am
include $(srcdir)/packaging/Makefile.am
include $(srcdir)/docs/Makefile.am

# Other people's headers count as the system's, so that only ours are linted.
print-lint-flags:
	@echo -D_GNU_SOURCE= $(patsubst %,-DCM_%="'\"\"'",DATADIR INCLUDEDIR NVCC) \
		$(patsubst -I%,-isystem %,$(MPI_CFLAGS) \
		$(HDF5_CFLAGS) $(CBLAS_CFLAGS) $(NCCL_CFLAGS) $(CUDNN_CFLAGS) $(CUDA_CFLAGS))
.PHONY: print-lint-flags
