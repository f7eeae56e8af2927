libclustermark_a_SOURCES += \
	src/meter/account.c src/meter/account.h src/meter/counter.c src/meter/counter.h \
	src/meter/cray.c src/meter/grace.c src/meter/metering.c src/meter/metering.h src/meter/nvml.c \
	src/meter/powercap.c src/meter/sampler.c src/meter/sampler.h src/meter/sources.c \
	src/meter/sources.h src/meter/trace.c src/meter/trace.h

libclustermark_a_SOURCES += \
	src/cli/accounts.c src/cli/energy.h src/cli/swing.c src/division/pair_energy.c \
	src/measure/steps.c src/measure/steps.h src/measure/swing.c src/measure/swing.h

UNIT_TESTS += tests/unit/meters tests/unit/swing
tests_unit_meters_SOURCES = tests/unit/meters.c tests/unit/sensor.h
tests_unit_meters_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_unit_meters_LDADD = $(UNIT_LIBS)
tests_unit_swing_SOURCES = tests/unit/swing.c
tests_unit_swing_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_unit_swing_LDADD = $(UNIT_LIBS)

METER_TESTS = tests/cli/test_power_step.py tests/emulator/test_energy.py
TESTS += $(METER_TESTS)
EXTRA_DIST += $(METER_TESTS)
