libclustermark_a_SOURCES += \
	src/health/gpu.c src/health/gpu.h src/health/health.c src/health/health.h \
	src/health/ports.c src/health/ports.h

libclustermark_a_SOURCES += \
	src/case/checksums.c src/case/checksums.h src/device/checksum.h src/measure/repeats.c \
	src/measure/repeats.h

libclustermark_a_SOURCES += collectives/parallel/soak.c

UNIT_TESTS += tests/unit/checksum
tests_unit_checksum_SOURCES = tests/unit/checksum.c
tests_unit_checksum_CPPFLAGS = $(UNIT_CPPFLAGS)
tests_unit_checksum_LDADD = $(UNIT_LIBS)

HEALTH_TESTS = tests/cli/test_health.py tests/emulator/test_gpu_health.py
TESTS += $(HEALTH_TESTS)
EXTRA_DIST += $(HEALTH_TESTS) tests/tables.py
