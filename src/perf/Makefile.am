libclustermark_a_SOURCES += \
	src/cli/perf.c src/perf/environment.c src/perf/flags.c src/perf/flags.h src/perf/json.c \
	src/perf/perf.h src/perf/plan.c src/perf/refusals.c src/perf/table.c

# Links with the names of nccl-tests' programs, in a folder of their own so that they hide no
# installed nccl-tests. They are relative, so an installation can be moved.
PERF_LINKS = $(addsuffix _perf,all_gather all_reduce alltoall alltoallv broadcast gather hypercube \
	reduce reduce_scatter scatter sendrecv)
perflinksdir = $(pkglibexecdir)/nccl-tests

nccl-tests/%_perf: | clustermark$(EXEEXT)
	@$(MKDIR_P) $(@D) && ln -sf ../clustermark$(EXEEXT) $@
all-local: $(PERF_LINKS:%=nccl-tests/%)
CLEANFILES += $(PERF_LINKS:%=nccl-tests/%)

install-exec-local: install-perf-links
install-perf-links:
	$(MKDIR_P) '$(DESTDIR)$(perflinksdir)'
	for name in $(PERF_LINKS); do \
		ln -sfr '$(DESTDIR)$(bindir)/clustermark$(EXEEXT)' '$(DESTDIR)$(perflinksdir)'/$$name || exit; \
	done
uninstall-local: uninstall-perf-links
uninstall-perf-links:
	for name in $(PERF_LINKS); do rm -f '$(DESTDIR)$(perflinksdir)'/$$name; done
.PHONY: install-perf-links uninstall-perf-links

TESTS += tests/cli/test_perf.py tests/emulator/test_perf_on_gpus.py
EXTRA_DIST += tests/cli/test_perf.py tests/emulator/test_perf_on_gpus.py tests/perf_output.py
