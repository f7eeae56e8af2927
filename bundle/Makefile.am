# The tarball for trying one node: see docs/gpu-check.md.

BUNDLE = $(distdir)-bundle.tar.gz

if HAVE_NCCL
check_PROGRAMS += bundle/list-gpus

bundle: clustermark$(EXEEXT) bundle/list-gpus$(EXEEXT)
	$(AM_V_GEN)$(srcdir)/bundle/pack '$(BUNDLE)' $(distdir)-bundle $(nobase_dist_pkgdata_DATA)
else
bundle:
	@echo 'cannot pack: this build lacks CUDA or NCCL' >&2; exit 1
endif
.PHONY: bundle

bundle_list_gpus_SOURCES = bundle/list_gpus.c
bundle_list_gpus_CPPFLAGS = $(CUDA_CFLAGS)
bundle_list_gpus_LDADD = $(CUDA_LDFLAGS) -lcudart

CLEANFILES += $(BUNDLE)
TESTS += tests/emulator/test_bundle.py
EXTRA_DIST += \
	bundle/aims \
	bundle/find-nvidia.sh \
	bundle/gpu-check \
	bundle/launch \
	bundle/openmpi-mca-params.conf \
	bundle/pack \
	bundle/steps.sh \
	bundle/suites/full.yaml \
	bundle/suites/ranks-full.yaml \
	bundle/suites/ranks-small.yaml \
	bundle/suites/small.yaml \
	bundle/torch_model.py bundle/torch_operations.py \
	bundle/torch_rates.py \
	bundle/wrapper \
	tests/emulator/test_bundle.py
