libclustermark_a_SOURCES += \
	src/cli/submit.c
