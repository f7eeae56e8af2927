libclustermark_a_SOURCES += \
	src/cli/perf.c
