# The emulated GPU: see docs/emulator.md.
#
# Without libtool, a shared library is a program linked with -shared. lib/libNAME.so is the file,
# and its soname is a link to it. --default-symver makes the soname the symbols' version, as NVIDIA
# does. There are no sanitizers here, so that any program can load the libraries.

EMULATOR_CPPFLAGS = -D_GNU_SOURCE= -I$(srcdir) $(CUDA_CFLAGS)
EMULATOR_CFLAGS = -std=gnu11 -pthread -fPIC -fvisibility=hidden $(WARNING_CFLAGS)
EMULATOR_LDFLAGS = -shared -Wl,--no-undefined
EMULATOR_NODE = tests/emulator/node/node.c tests/emulator/node/node.h
EMULATOR_CUDART = tests/emulator/lib/libcudart.so.$(CUDA_MAJOR)

if HAVE_EMULATOR
check_PROGRAMS += tests/emulator/lib/libcudart.so
check_DATA += $(EMULATOR_CUDART)
CLEANFILES += $(EMULATOR_CUDART)
endif

tests_emulator_lib_libcudart_so_SOURCES = \
	$(EMULATOR_NODE) \
	tests/emulator/cudart/hooks.h
tests_emulator_lib_libcudart_so_CPPFLAGS = $(EMULATOR_CPPFLAGS) $(ZSTD_CFLAGS)
tests_emulator_lib_libcudart_so_CFLAGS = $(EMULATOR_CFLAGS)
tests_emulator_lib_libcudart_so_LDFLAGS = $(EMULATOR_LDFLAGS) \
	-Wl,-soname,libcudart.so.$(CUDA_MAJOR) -Wl,--default-symver
tests_emulator_lib_libcudart_so_LDADD = $(ZSTD_LIBS)

$(EMULATOR_CUDART): tests/emulator/lib/libcudart.so$(EXEEXT)
	$(AM_V_GEN)rm -f $@ && $(LN_S) libcudart.so $@

EXTRA_DIST += tests/emulator/run tests/emulator/conftest.py

include $(srcdir)/tests/emulator/libraries.am
