libclustermark_a_SOURCES += \
	src/judge/child.c src/judge/child.h src/judge/compiling.c \
	src/judge/dealing.c src/judge/dealing.h src/judge/trying.c src/judge/workshop.h \
	src/judge/family.c src/judge/family.h src/judge/judging.c src/judge/judging.h \
	src/judge/keeper.c src/judge/keeper.h src/judge/keeper_main.c src/judge/ledger.c \
	src/judge/ledger.h src/judge/lines.c src/judge/lines.h src/judge/outcome.c \
	src/judge/outcome.h src/judge/record.c src/judge/record.h src/judge/roster.c \
	src/judge/roster.h src/judge/standing.c src/judge/standing.h \
	src/cli/judge.c src/cli/ranking.c src/cli/ranking.h src/cluster/post.c src/cluster/post.h \
	src/results/candidates.c src/results/candidates.h

JUDGE_TESTS = tests/cli/test_judge.py tests/cli/test_judge_resume.py \
	tests/emulator/test_judge_on_gpus.py
TESTS += $(JUDGE_TESTS)
EXTRA_DIST += $(JUDGE_TESTS) tests/judging.py tests/bench/judge.py

bench-judge: clustermark$(EXEEXT) source-root
	@OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 CLUSTERMARK_MPIEXEC='$(MPIEXEC)' \
		$(PYTHON) -B $(srcdir)/tests/bench/judge.py clustermark$(EXEEXT)
.PHONY: bench-judge
