libclustermark_a_SOURCES += \
	src/cli/submit.c src/study/account.c src/study/command.c src/study/command.h \
	src/study/estimate.c src/study/folder.c src/study/nodes.c src/study/profile.c \
	src/study/queue.c src/study/script.c src/study/site.c src/study/site.h src/study/steps.c \
	src/study/study.h

STUDY_TESTS = tests/analysis/test_study_report.py tests/cli/test_submit.py tests/slurm/test_study.py \
	tests/analysis/test_scaling.py tests/analysis/test_scaling_fits.py
TESTS += $(STUDY_TESTS)
EXTRA_DIST += $(STUDY_TESTS) tests/pages.py tests/studies.py
