libclustermark_a_SOURCES += \
	src/case/draws.c src/case/draws.h src/device/cpu_cache.c src/device/cpu_cache.h \
	kernels/hard_values.h \
	src/trial/gates.c src/trial/gates.h src/trial/scores.c src/trial/scores.h \
	src/trial/shapes.c src/trial/shapes.h src/trial/state.c src/trial/state.h \
	src/trial/subject.c src/trial/subject.h src/trial/timed_shape.c src/trial/timed_shape.h \
	src/trial/trial.c src/trial/trial.h src/trial/turns.c src/trial/turns.h

check_PROGRAMS += tests/trial/try
tests_trial_try_SOURCES = tests/trial/try.c
tests_trial_try_CPPFLAGS = $(PRODUCT_CPPFLAGS)
tests_trial_try_LDADD = $(PRODUCT_LIBS)

GATE_TESTS = tests/cli/test_gates.py tests/emulator/test_gates_on_gpus.py
TESTS += $(GATE_TESTS)
EXTRA_DIST += $(GATE_TESTS) tests/gate_cases.py tests/trial/attention.c tests/trial/gemm.c \
	tests/trial/gemm_on_gpus.cu tests/trial/named.h tests/trial/quant_gemm.c tests/trial/softmax.c \
	tests/trial/adamw.c tests/trial/embedding.c tests/trial/rmsnorm.c tests/trial/typed.c
