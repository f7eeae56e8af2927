libclustermark_a_SOURCES += \
	src/cluster/binding.c src/cluster/binding.h src/cluster/gpus.c src/cluster/gpus.h \
	src/cluster/launcher.c src/cluster/launcher.h src/cluster/roll.c src/cluster/roll.h \
	src/device/locality.c src/device/locality.h src/device/nics.c src/device/nics.h

libclustermark_a_SOURCES += \
	src/launch/differences.c src/launch/differences.h src/launch/facts.c src/launch/facts.h \
	src/launch/inspect.c src/launch/launch.h src/launch/nccl_config.c src/launch/nccl_config.h \
	src/launch/nccl_log.c src/launch/nccl_log.h src/launch/nccl_route.c src/launch/nccl_route.h \
	src/launch/network.c src/launch/tasks.c src/launch/warnings.c src/launch/warnings.h \
	src/launch/identity.c src/launch/identity.h src/launch/problems.c src/launch/problems.h \
	src/launch/settings.c src/launch/survivors.c src/launch/survivors.h

libclustermark_a_SOURCES += \
	src/cli/doctor.c src/cli/doctor.h src/cli/doctor_map.c src/cli/doctor_print.c \
	src/launch/test_message.c src/launch/test_message.h

UNIT_TESTS += tests/unit/launch
tests_unit_launch_SOURCES = tests/unit/launch.c
tests_unit_launch_CPPFLAGS = $(UNIT_CPPFLAGS) $(JANSSON_CFLAGS)
tests_unit_launch_LDADD = $(UNIT_LIBS)

LAUNCH_TESTS = \
	tests/cli/test_launch.py tests/emulator/test_launch_gpus.py tests/slurm/test_launches.py
TESTS += $(LAUNCH_TESTS)
EXTRA_DIST += $(LAUNCH_TESTS) tests/machines.py
