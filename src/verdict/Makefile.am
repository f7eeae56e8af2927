libclustermark_a_SOURCES += \
	src/cli/findings.c src/cli/findings.h src/cli/from.c src/cli/junit.c \
	src/verdict/bounds.c src/verdict/criteria.c src/verdict/criteria.h src/verdict/culprits.c \
	src/verdict/devices.c src/verdict/evidence.c src/verdict/evidence.h src/verdict/exclude.c \
	src/verdict/fabric.h src/verdict/floors.c src/verdict/gaps.c src/verdict/groups.c \
	src/verdict/inquiry.h src/verdict/inventory.c src/verdict/judge.c src/verdict/latest.c \
	src/verdict/outcomes.c src/verdict/pairs.c src/verdict/peers.c src/verdict/read.c \
	src/verdict/read_case.c src/verdict/read_launch.c src/verdict/retests.c \
	src/verdict/subjects.c src/verdict/switches.c src/verdict/symptoms.c src/verdict/symptoms.h \
	src/verdict/matching.c src/verdict/traits.c src/verdict/verdict.h src/verdict/wording.c

nobase_dist_pkgdata_DATA += jobs/criteria/models/ranges.yaml jobs/criteria/peers.yaml \
	jobs/criteria/a100-8.yaml jobs/criteria/h100-8.yaml jobs/criteria/h200-8.yaml \
	jobs/criteria/b200-8.yaml jobs/criteria/gb200-4.yaml

UNIT_TESTS += tests/unit/verdict
SYNTHETIC_CLUSTERS = tests/unit/clusters.c tests/unit/clusters.h
tests_unit_verdict_SOURCES = tests/unit/verdict.c $(SYNTHETIC_CLUSTERS)
tests_unit_verdict_CPPFLAGS = $(UNIT_CPPFLAGS) $(JANSSON_CFLAGS)
tests_unit_verdict_LDADD = $(UNIT_LIBS)

EXTRA_PROGRAMS += tests/bench/verdict
CLEANFILES += tests/bench/verdict
tests_bench_verdict_SOURCES = tests/bench/verdict.c $(SYNTHETIC_CLUSTERS)
tests_bench_verdict_CPPFLAGS = $(PRODUCT_CPPFLAGS)
tests_bench_verdict_LDADD = $(PRODUCT_LIBS)

DEVIATIONS = 1.5 2.5
bench-verdict: tests/bench/verdict$(EXEEXT)
	@tests/bench/verdict $(DEVIATIONS)
.PHONY: bench-verdict

VERDICT_TESTS = tests/cli/test_criteria.py tests/cli/test_quoting.py tests/cli/test_sign_off.py \
	tests/cli/test_verdict.py
TESTS += $(VERDICT_TESTS)
EXTRA_DIST += $(VERDICT_TESTS) tests/verdicts.py
