libclustermark_a_SOURCES += \
	src/check/check.h src/check/epilogue.c src/check/examiner.c src/check/plan.c \
	src/check/retest.c src/cli/check.c

nobase_dist_pkgdata_DATA += \
	jobs/suites/check-1.yaml jobs/suites/check-2.yaml jobs/suites/check-3.yaml
