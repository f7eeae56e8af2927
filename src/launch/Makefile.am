libclustermark_a_SOURCES += \
	src/cli/doctor.c src/launch/inspect.c src/launch/launch.h
