# The emulated GPU: see docs/emulator.md.
#
# Without libtool, a shared library is a program linked with -shared. lib/libNAME.so is the file,
# and its soname is a link to it. --default-symver makes the soname the symbols' version, as NVIDIA
# does. There are no sanitizers here, so that any program can load the libraries.

EMULATOR_CPPFLAGS = -D_GNU_SOURCE= -I$(srcdir) $(CUDA_CFLAGS)
EMULATOR_CFLAGS = -std=gnu11 -pthread -fPIC -fvisibility=hidden $(WARNING_CFLAGS)
EMULATOR_NODE = tests/emulator/node/node.c tests/emulator/node/node.h
EMULATOR_CUDART = tests/emulator/lib/libcudart.so.$(CUDA_MAJOR)

if HAVE_EMULATOR
check_PROGRAMS += tests/emulator/lib/libcudart.so
check_DATA += $(EMULATOR_CUDART)
CLEANFILES += $(EMULATOR_CUDART)
endif

tests_emulator_lib_libcudart_so_SOURCES = \
	$(EMULATOR_NODE) \
	tests/emulator/cudart/context.c \
	tests/emulator/cudart/copy.c \
	tests/emulator/cudart/driver.c \
	tests/emulator/cudart/errors.c \
	tests/emulator/cudart/event.c \
	tests/emulator/cudart/fatbin.c \
	tests/emulator/cudart/fatbin.h \
	tests/emulator/cudart/graph.c \
	tests/emulator/cudart/hooks.h \
	tests/emulator/cudart/host_function.c \
	tests/emulator/cudart/launch.c \
	tests/emulator/cudart/memory.c \
	tests/emulator/cudart/module.c \
	tests/emulator/cudart/properties.c \
	tests/emulator/cudart/runtime.h \
	tests/emulator/cudart/scheduler.c \
	tests/emulator/cudart/stream.c \
	tests/emulator/ptx/access.c \
	tests/emulator/ptx/access.h \
	tests/emulator/ptx/async_copy.c \
	tests/emulator/ptx/barrier.c \
	tests/emulator/ptx/bits.c \
	tests/emulator/ptx/control.c \
	tests/emulator/ptx/convert.c \
	tests/emulator/ptx/counters.c \
	tests/emulator/ptx/counters.h \
	tests/emulator/ptx/decode.c \
	tests/emulator/ptx/execute.c \
	tests/emulator/ptx/float.c \
	tests/emulator/ptx/grid.c \
	tests/emulator/ptx/integer.c \
	tests/emulator/ptx/lexer.c \
	tests/emulator/ptx/lexer.h \
	tests/emulator/ptx/machine.h \
	tests/emulator/ptx/matrix.c \
	tests/emulator/ptx/mbarrier.c \
	tests/emulator/ptx/mbarrier.h \
	tests/emulator/ptx/memory.c \
	tests/emulator/ptx/module.c \
	tests/emulator/ptx/order.c \
	tests/emulator/ptx/order.h \
	tests/emulator/ptx/parse.c \
	tests/emulator/ptx/predicate.c \
	tests/emulator/ptx/product.c \
	tests/emulator/ptx/product.h \
	tests/emulator/ptx/program.h \
	tests/emulator/ptx/ptx.h \
	tests/emulator/ptx/race.c \
	tests/emulator/ptx/report.c \
	tests/emulator/ptx/special.c \
	tests/emulator/ptx/symbols.c \
	tests/emulator/ptx/symbols.h \
	tests/emulator/ptx/tensor_copy.c \
	tests/emulator/ptx/tensor_map.h \
	tests/emulator/ptx/types.c \
	tests/emulator/ptx/types.h \
	tests/emulator/ptx/warp.c \
	tests/emulator/ptx/warpgroup.c
tests_emulator_lib_libcudart_so_CPPFLAGS = $(EMULATOR_CPPFLAGS) $(ZSTD_CFLAGS)
tests_emulator_lib_libcudart_so_CFLAGS = $(EMULATOR_CFLAGS) -ftree-vectorize -ffp-contract=off
tests_emulator_lib_libcudart_so_LDFLAGS = $(EMULATOR_LDFLAGS) \
	-Wl,-soname,libcudart.so.$(CUDA_MAJOR) -Wl,--default-symver
tests_emulator_lib_libcudart_so_LDADD = $(ZSTD_LIBS)

$(EMULATOR_CUDART): tests/emulator/lib/libcudart.so$(EXEEXT)
	$(AM_V_GEN)rm -f $@ && $(LN_S) libcudart.so $@

tests_emulator_programs_print_ptx_SOURCES = \
	$(EMULATOR_NODE) \
	tests/emulator/cudart/fatbin.c \
	tests/emulator/cudart/fatbin.h \
	tests/emulator/programs/print_ptx.c
tests_emulator_programs_print_ptx_CPPFLAGS = $(EMULATOR_CPPFLAGS) $(ZSTD_CFLAGS)
tests_emulator_programs_print_ptx_CFLAGS = $(EMULATOR_CFLAGS)
tests_emulator_programs_print_ptx_LDADD = $(ZSTD_LIBS)

# The CUDA test programs link to the real runtime, as the product does. They hold PTX only, which
# keeps them quick to compile.
EMULATOR_CUDA_TESTS = \
	tests/emulator/programs/hopper \
	tests/emulator/programs/kernels \
	tests/emulator/programs/oracle_cub \
	tests/emulator/programs/runtime
EMULATOR_CUTLASS = tests/emulator/programs/oracle_cute tests/emulator/programs/oracle_cutlass
EMULATOR_CUTE_PARTS = \
	tests/emulator/programs/oracle_copies.cuh \
	tests/emulator/programs/oracle_products.cuh
EMULATOR_ALL_CU = $(EMULATOR_CUDA_TESTS) $(EMULATOR_CUTLASS)

if HAVE_EMULATOR
check_PROGRAMS += tests/emulator/programs/print_ptx
check_DATA += $(EMULATOR_CUDA_TESTS)
endif
if HAVE_CUTLASS
check_DATA += $(EMULATOR_CUTLASS)
endif
CLEANFILES += $(EMULATOR_ALL_CU)

EMULATOR_PTX = compute_80
tests/emulator/programs/hopper tests/emulator/programs/oracle_cute: EMULATOR_PTX = compute_90a
tests/emulator/programs/oracle_cute: $(EMULATOR_CUTE_PARTS)

$(EMULATOR_ALL_CU): %: $(srcdir)/%.cu $(srcdir)/tests/emulator/programs/check.cuh
	@$(MKDIR_P) $(@D)
	$(AM_V_GEN)$(NVCC) $(NVCCFLAGS) -std=c++17 --expt-relaxed-constexpr -cudart shared \
		-gencode arch=$(EMULATOR_PTX),code=$(EMULATOR_PTX) $(CUTLASS_INCLUDE:%=-isystem %) \
		-Xlinker -z,lazy $(filter -L%,$(CUDA_LDFLAGS)) -o $@ $<

EMULATOR_TESTS = \
	tests/emulator/test_kernels.py \
	tests/emulator/test_oracles.py \
	tests/emulator/test_runtime.py
TESTS += $(EMULATOR_TESTS)
EXTRA_DIST += \
	$(EMULATOR_ALL_CU:=.cu) \
	$(EMULATOR_CUTE_PARTS) \
	$(EMULATOR_TESTS) \
	tests/emulator/conftest.py \
	tests/emulator/programs/check.cuh \
	tests/emulator/run

include $(srcdir)/tests/emulator/libraries.am
include $(srcdir)/tests/emulator/cudnn/Makefile.am
