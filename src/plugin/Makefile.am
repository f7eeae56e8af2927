libclustermark_a_SOURCES += \
	include/clustermark/plugged.h \
	src/plugin/command.c src/plugin/compile.c src/plugin/compile.h src/plugin/file.c \
	src/plugin/load.c src/plugin/named.c src/plugin/named.h src/plugin/operations.c \
	src/plugin/plugged.c src/plugin/plugin.h src/plugin/source.c src/plugin/source.h \
	kernels/gemm/plugin.c

pkginclude_HEADERS = include/clustermark/plugin.h

pkgconfigdir = $(datadir)/pkgconfig
pkgconfig_DATA = clustermark.pc
CLEANFILES += clustermark.pc
EXTRA_DIST += src/plugin/clustermark.pc.in
# With the prefix kept as a variable, `pkg-config --define-prefix` serves a moved installation.
clustermark.pc: $(srcdir)/src/plugin/clustermark.pc.in Makefile
	$(AM_V_GEN)sed -e 's|[@]prefix@|$(prefix)|' -e 's|[@]VERSION@|$(VERSION)|' \
		-e 's|[@]includedir@|$(patsubst $(prefix)/%,$${prefix}/%,$(includedir))|' $< >$@

nobase_dist_pkgdata_DATA += \
	templates/gemm.c
