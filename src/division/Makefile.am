libclustermark_a_SOURCES += \
	include/clustermark/division.h src/cluster/company.c src/cluster/company.h \
	src/cli/table_groups.c src/cli/table_groups.h \
	src/division/conf_file.c src/division/conf_file.h src/division/divider.h \
	src/division/groups.c src/division/layout.c src/division/layout.h \
	src/division/pair_summary.c src/division/pairs.c src/division/pairs.h \
	src/division/quantiles.c src/division/quantiles.h src/division/route.c \
	src/division/run_case.c src/division/run_case.h src/division/schedule.c \
	src/division/schedule.h src/division/suspects.c src/division/topology.c \
	src/division/topology.h

libclustermark_a_SOURCES += collectives/fabric/workloads.h
