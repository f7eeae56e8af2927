libclustermark_a_SOURCES += \
	include/clustermark/division.h src/division/run_case.c src/division/run_case.h \
	collectives/fabric/workloads.h
