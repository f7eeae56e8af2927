# What a site installs beside the program: see docs/packaging.md.

# These are generated and committed, so that a build need not run what it has compiled.
dist_man_MANS = packaging/clustermark.1
REFERENCE_DIR = $(srcdir)
reference: clustermark$(EXEEXT) source-root
	$(AM_V_GEN)$(PYTHON) -B $(srcdir)/packaging/generate.py ./clustermark$(EXEEXT) $(srcdir) $(REFERENCE_DIR)

completiondir = $(datadir)/bash-completion/completions
completion_DATA = clustermark.bash
CLEANFILES += clustermark.bash
clustermark.bash: packaging/completion.bash packaging/completion-table.bash
	$(AM_V_GEN)cat $^ >$@

# Written as it is installed, since `make install prefix=DIR` may differ from configure's.
moduledir = $(datadir)/modulefiles/$(PACKAGE)
install-data-local: install-module
install-module:
	$(MKDIR_P) '$(DESTDIR)$(moduledir)'
	sed -e 's|[@]VERSION@|$(VERSION)|' -e 's|[@]prefix@|$(prefix)|' -e 's|[@]bindir@|$(bindir)|' \
		-e 's|[@]mandir@|$(mandir)|' -e 's|[@]pkgconfigdir@|$(pkgconfigdir)|' \
		-e 's|[@]completiondir@|$(completiondir)|' \
		$(srcdir)/packaging/modulefile.in >'$(DESTDIR)$(moduledir)/$(VERSION)'
	chmod 644 '$(DESTDIR)$(moduledir)/$(VERSION)'
uninstall-local: uninstall-module
uninstall-module:
	rm -f '$(DESTDIR)$(moduledir)/$(VERSION)'
.PHONY: reference install-module uninstall-module

PACKAGING_TESTS = tests/cli/test_packaging.py
TESTS += $(PACKAGING_TESTS)
EXTRA_DIST += $(PACKAGING_TESTS) \
	packaging/completion.bash packaging/completion-table.bash packaging/modulefile.in \
	packaging/generate.py packaging/man_page.py packaging/tables.py \
	packaging/Dockerfile packaging/Dockerfile.dockerignore \
	packaging/spack_repo/clustermark/repo.yaml \
	packaging/spack_repo/clustermark/packages/clustermark/package.py
