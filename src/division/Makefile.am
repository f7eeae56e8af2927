libclustermark_a_SOURCES += \
	include/clustermark/division.h src/cluster/company.c src/cluster/company.h \
	src/cli/table_groups.c src/cli/table_groups.h \
	src/division/conf_file.c src/division/conf_file.h src/division/divider.h \
	src/division/fitness.c src/division/outcome.c \
	src/division/groups.c src/division/layout.c src/division/layout.h \
	src/division/pair_summary.c src/division/pairs.c src/division/pairs.h \
	src/division/quantiles.c src/division/quantiles.h src/division/route.c \
	src/division/run_case.c src/division/run_case.h src/division/schedule.c \
	src/division/schedule.h src/division/suspects.c src/division/topology.c \
	src/division/topology.h

libclustermark_a_SOURCES += \
	collectives/fabric/bisection.c collectives/fabric/congestion.c collectives/fabric/halo.c \
	collectives/fabric/halo.h collectives/fabric/halo_cpu.c collectives/fabric/halo_types.c \
	collectives/fabric/incast.c collectives/fabric/messages.c collectives/fabric/messages.h \
	collectives/fabric/pair.c collectives/fabric/pair.h collectives/fabric/pair_scan.c \
	collectives/fabric/point_to_point.c collectives/fabric/workloads.h

if HAVE_CUDA
libclustermark_a_SOURCES += collectives/fabric/halo_cuda.cu
endif

UNIT_TESTS += tests/unit/hostlist tests/unit/schedule tests/unit/topology
tests_unit_hostlist_SOURCES = tests/unit/hostlist.c tests/unit/random.h
tests_unit_hostlist_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_unit_hostlist_LDADD = $(UNIT_LIBS)
tests_unit_schedule_SOURCES = tests/unit/schedule.c
tests_unit_schedule_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_unit_schedule_LDADD = $(UNIT_LIBS)
tests_unit_topology_SOURCES = tests/unit/topology.c
tests_unit_topology_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_unit_topology_LDADD = $(UNIT_LIBS)

check_PROGRAMS += tests/cli/lame
tests_cli_lame_SOURCES = tests/cli/lame.c
tests_cli_lame_CPPFLAGS = $(PRODUCT_CPPFLAGS)
tests_cli_lame_LDADD = $(PRODUCT_LIBS)

FABRIC_TESTS = \
	tests/cli/test_fabric.py tests/emulator/test_fabric_gpus.py tests/slurm/test_fabric_nodes.py
TESTS += $(FABRIC_TESTS)
EXTRA_DIST += $(FABRIC_TESTS)
