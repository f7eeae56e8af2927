# `make fuzz` builds a libFuzzer program from each tests/fuzz/NAME.c, and runs each for
# FUZZ_SECONDS. FUZZ=NAME chooses. Only the parsers are instrumented; the rest is the product's own.
FUZZ_CC = clang
FUZZ_SECONDS = 60
FUZZ = $(basename $(notdir $(wildcard $(srcdir)/tests/fuzz/*.c)))
FUZZ_FLAGS = -std=gnu11 -g -O1 -fsanitize=address,undefined,float-cast-overflow \
	-fno-sanitize-recover=all -DCM_MOST_HOSTS=512 -I. $(PRODUCT_CPPFLAGS) $(CPPFLAGS)
FUZZED = $(addprefix $(srcdir)/src/,import/*.c plan/*.c support/*.c division/conf_file.c \
	division/route.c division/topology.c plugin/source.c)
FUZZED_OBJECTS = $(patsubst $(srcdir)/%.c,fuzzing/%.o,$(wildcard $(FUZZED)))

fuzzing/%.o: $(srcdir)/%.c config.h
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(FUZZ_CC) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -MMD -MP -c $< -o $@

# The library wants GCC's OpenMP, which clang's flag would not link.
fuzzing/%.fuzzer: fuzzing/tests/fuzz/%.o $(FUZZED_OBJECTS) clustermark$(EXEEXT)
	$(AM_V_GEN)$(FUZZ_CC) $(FUZZ_FLAGS) -fsanitize=fuzzer $(LDFLAGS) $(filter %.o,$^) -o $@ \
		$(filter-out $(OPENMP_CFLAGS),$(PRODUCT_LIBS)) -lgomp $(LIBS)

-include $(wildcard fuzzing/*/*/*.d)
.PRECIOUS: fuzzing/%.o

fuzzers: $(FUZZ:%=fuzzing/%.fuzzer)

fuzz: fuzzers
	@for name in $(FUZZ); do \
		words=$(srcdir)/tests/fuzz/$$name.dict; $(MKDIR_P) fuzzing/$$name.corpus; \
		fuzzing/$$name.fuzzer -max_total_time=$(FUZZ_SECONDS) -timeout=20 -print_final_stats=1 \
			-artifact_prefix=fuzzing/$$name- `test -f $$words && echo -dict=$$words` \
			fuzzing/$$name.corpus || exit 1; \
	done

clean-fuzzing:
	rm -rf fuzzing
clean-local: clean-fuzzing
.PHONY: fuzz fuzzers clean-fuzzing

EXTRA_DIST += tests/fuzz/logs.h tests/fuzz/nccl_json.c tests/fuzz/nccl_text.c tests/fuzz/osu_text.c \
	tests/fuzz/sweep.c tests/fuzz/sweep.dict
EXTRA_DIST += tests/fuzz/hostlist.c tests/fuzz/model_config.c tests/fuzz/topology.c tests/fuzz/topology.dict
EXTRA_DIST += tests/fuzz/plugin_source.c tests/fuzz/plugin_source.dict
