libclustermark_a_SOURCES += \
	include/clustermark/plugged.h \
	src/plugin/command.c src/plugin/compile.c src/plugin/compile.h src/plugin/file.c \
	src/plugin/folder.c src/plugin/folder.h \
	src/plugin/load.c src/plan/named_plugins.c src/plan/named_plugins.h src/plugin/operations.c \
	src/case/plugged.c src/plugin/plugin.h src/plugin/source.c src/plugin/source.h \
	kernels/attention/plugin.c kernels/decode_attention/plugin.c kernels/gemm/plugin.c \
	kernels/layers/plugin.c kernels/quant_gemm/plugin.c

pkginclude_HEADERS = include/clustermark/plugin.h

pkgconfigdir = $(datadir)/pkgconfig
pkgconfig_DATA = clustermark.pc
CLEANFILES += clustermark.pc
EXTRA_DIST += src/plugin/clustermark.pc.in
# In its usual place it finds the prefix from its own, so that an installation can be moved.
PC_PREFIX = $(if $(filter $(prefix)/share/pkgconfig,$(pkgconfigdir)),$${pcfiledir}/../..,$(prefix))
clustermark.pc: $(srcdir)/src/plugin/clustermark.pc.in Makefile
	$(AM_V_GEN)sed -e 's|[@]prefix@|$(PC_PREFIX)|' -e 's|[@]VERSION@|$(VERSION)|' \
		-e 's|[@]includedir@|$(patsubst $(prefix)/%,$${prefix}/%,$(includedir))|' $< >$@

nobase_dist_pkgdata_DATA += \
	templates/adamw.c templates/adamw.cu templates/attention.c templates/attention.cu \
	templates/cross_entropy.c templates/cross_entropy.cu templates/decode_attention.c templates/decode_attention.cu \
	templates/embedding.c templates/embedding.cu templates/gemm.c templates/gemm.cu \
	templates/quant_gemm.c templates/quant_gemm.cu templates/rmsnorm.c templates/rmsnorm.cu \
	templates/rope.c templates/rope.cu templates/softmax.c templates/softmax.cu \
	templates/stream.c templates/stream.cu templates/swiglu.c templates/swiglu.cu

PLUGIN_TESTS = tests/cli/test_plugin_manual.py tests/cli/test_plugins.py \
	tests/emulator/test_plugins_on_gpus.py
TESTS += $(PLUGIN_TESTS)
EXTRA_DIST += $(PLUGIN_TESTS) tests/plugin_cases.py tests/plugins/any_gemm.c \
	tests/plugins/packed.c tests/plugins/version_1.json
