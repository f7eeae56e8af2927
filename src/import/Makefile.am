libclustermark_a_SOURCES += \
	src/cli/import.c
