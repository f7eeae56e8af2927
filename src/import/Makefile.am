libclustermark_a_SOURCES += \
	src/cli/import.c src/cli/table_imports.c src/cli/table_imports.h \
	src/import/cases.c src/import/cases.h src/import/fit.c src/import/fit.h \
	src/import/import.h src/import/lexer.c src/import/lexer.h src/import/log.c src/import/log.h \
	src/import/nccl_cases.c src/import/nccl_comments.c src/import/nccl_json.c \
	src/import/nccl_rows.c src/import/nccl_setting.c src/import/nccl_setting.h \
	src/import/osu_cases.c src/import/osu_text.c src/import/reader.h src/import/terms.c \
	src/import/terms.h src/import/text.c src/import/write.c

TESTS += tests/cli/test_import.py tests/cli/test_properties.py
EXTRA_DIST += tests/cli/test_import.py tests/cli/test_properties.py tests/logs.py
