# The stand-in for cuDNN, and what the real one needs to plan without a GPU.

EMULATOR_CUDNN = tests/emulator/lib/libcudnn_graph.so.9
CUDNN_DRIVER = tests/emulator/cudnn/tests/libcuda.so.1

if HAVE_EMULATOR
check_PROGRAMS += tests/emulator/lib/libcudnn_graph.so
check_DATA += $(EMULATOR_CUDNN)
if HAVE_CUDNN
check_PROGRAMS += tests/emulator/cudnn/tests/plans
check_DATA += $(CUDNN_DRIVER)
endif
endif
CLEANFILES += $(EMULATOR_CUDNN) $(CUDNN_DRIVER) $(CUDNN_DRIVER).c

# Without cuDNN's header it has no functions, but still keeps the loader from the real library.
tests_emulator_lib_libcudnn_graph_so_SOURCES = $(EMULATOR_NODE)
if HAVE_CUDNN
tests_emulator_lib_libcudnn_graph_so_SOURCES += \
	tests/emulator/cudnn/descriptors.c \
	tests/emulator/cudnn/descriptors.h \
	tests/emulator/cudnn/evaluate.c \
	tests/emulator/cudnn/evaluate.h \
	tests/emulator/cudnn/library.c
endif
tests_emulator_lib_libcudnn_graph_so_CPPFLAGS = $(CUDNN_CFLAGS) $(EMULATOR_CPPFLAGS)
tests_emulator_lib_libcudnn_graph_so_CFLAGS = $(EMULATOR_CFLAGS) -ftree-vectorize
tests_emulator_lib_libcudnn_graph_so_LDFLAGS = $(EMULATOR_LDFLAGS) -Wl,-soname,libcudnn_graph.so.9
tests_emulator_lib_libcudnn_graph_so_LDADD = $(EMULATOR_CUDART)
tests_emulator_lib_libcudnn_graph_so_DEPENDENCIES = $(EMULATOR_CUDART)

$(EMULATOR_CUDNN): tests/emulator/lib/libcudnn_graph.so$(EXEEXT)
	$(AM_V_GEN)rm -f $@ && $(LN_S) libcudnn_graph.so $@

tests_emulator_cudnn_tests_plans_SOURCES = tests/emulator/cudnn/tests/plans.c
tests_emulator_cudnn_tests_plans_CPPFLAGS = $(PRODUCT_CPPFLAGS)
tests_emulator_cudnn_tests_plans_LDADD = $(PRODUCT_LIBS)

# cuDNN wants to find many of the driver's functions. Those that driver.c lacks are taken from
# cuda.h, and answer CUDA_ERROR_STUB_LIBRARY.
$(CUDNN_DRIVER): $(srcdir)/tests/emulator/cudnn/tests/driver.c
	@$(MKDIR_P) $(@D)
	$(AM_V_GEN)echo '#include <cuda.h>' | $(CC) $(CUDA_CFLAGS) -D__CUDA_API_VERSION_INTERNAL -E - | \
		grep -o '\bcu[A-Z][A-Za-z0-9_]* *(' | sort -u | \
		sed 's/.*/__attribute__((weak)) int &void) { return 34; }/' >$@.c && \
	$(CC) -shared -fPIC -o $@ $< $@.c

TESTS += tests/emulator/test_cudnn.py
EXTRA_DIST += tests/emulator/test_cudnn.py tests/emulator/cudnn/tests/driver.c
