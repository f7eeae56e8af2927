libclustermark_a_SOURCES += \
	src/case/buffers.c src/case/determinism.c src/case/determinism.h src/case/instance.c \
	src/case/instance.h src/case/largest.c src/case/largest.h src/case/quoting.c

libclustermark_a_SOURCES += \
	src/cli/cases.c src/cli/cases.h src/cli/job.c src/cli/layouts.c \
	src/cli/layouts.h src/cli/list.c src/cli/options.c src/cli/options.h src/cli/print.c \
	src/cli/print.h src/cli/progress.c src/cli/progress.h src/cli/report.c src/cli/run.c \
	src/cli/run.h src/cli/show.c src/cli/table.c src/cli/table_steps.c src/cli/table_steps.h \
	src/cli/verbs.c src/cli/warnings.c

libclustermark_a_SOURCES += \
	src/cluster/clock.c src/cluster/clock.h \
	src/cluster/placement.c src/cluster/placement.h src/cluster/start.c \
	src/cluster/team.c src/cluster/team.h src/cluster/watch.c src/cluster/watch.h \
	src/cluster/deadline.c src/cluster/ending.c src/cluster/ending.h src/cluster/roll_call.c \
	src/cluster/stall.c src/cluster/stall.h src/cluster/watchdog.h

libclustermark_a_SOURCES += \
	src/device/backend.c src/device/backend.h src/device/cpu.c src/device/cpu_stream.c \
	src/device/cpu_stream.h src/device/host.c src/device/host.h src/device/names.c \
	src/device/peaks.c src/device/peaks.h src/device/nvml_library.c src/device/nvml_library.h \
	src/results/measured_peaks.c src/results/measured_peaks.h

libclustermark_a_SOURCES += \
	src/measure/marks.c src/measure/marks.h src/measure/measurement.c src/measure/measurement.h \
	src/measure/sampling.c src/measure/sampling.h src/measure/statistics.c \
	src/measure/statistics.h src/measure/summary.c src/measure/timeline.c src/measure/timeline.h \
	src/measure/timeline_summary.c src/measure/timer.c src/measure/timer.h src/measure/tuning.c \
	src/measure/runner.c

libclustermark_a_SOURCES += \
	src/plan/catalogue.c src/plan/model.c src/plan/model_config.c src/plan/model_shapes.c \
	src/plan/model_shapes.h src/plan/models.c src/plan/models.h src/plan/named_files.c \
	src/plan/named_files.h src/plan/params.c src/plan/params.h src/plan/request.c \
	src/plan/request.h src/plan/spec.c src/plan/spec.h src/plan/sweep.c src/plan/sweep.h \
	src/plan/model_text.c

libclustermark_a_SOURCES += \
	src/results/format.c src/results/format.h src/results/hdf5_file.c src/results/hdf5_file.h \
	src/results/hdf5_guard.c src/results/hdf5_guard.h \
	src/results/hdf5_handle.h src/results/hdf5_read.c src/results/hdf5_write.c \
	src/results/case_group.c src/results/case_group.h \
	src/results/columns.h src/results/part_writer.c src/results/part_writer.h \
	src/results/claim.c src/results/claim.h src/results/parts.c src/results/parts.h \
	src/results/resume.c src/results/resume.h src/results/runs.c src/results/runs.h \
	src/results/saved.c src/results/saved.h \
	src/results/row_json.c src/results/row_json.h src/results/store.c src/results/store.h \
	src/results/table.c src/results/table.h src/results/findings.c src/results/findings.h

libclustermark_a_SOURCES += src/record/record.h src/record/record_case.c src/record/record_launch.c

libclustermark_a_SOURCES += \
	src/support/grid.c src/support/grid.h src/support/lines.c src/support/lines.h \
	src/support/files.c src/support/files.h src/support/support.c src/support/support.h \
	src/support/text.c src/support/text.h src/support/yaml_tree.c src/support/yaml_tree.h \
	src/support/help.c src/support/help.h \
	src/support/hostlist.c src/support/hostlist.h src/support/words.c src/support/words.h \
	src/support/characters.c src/support/numbers.c src/support/yaml_load.c

libclustermark_a_SOURCES += src/support/json.c src/support/json.h

if HAVE_CUDA
libclustermark_a_SOURCES += \
	src/device/cuda.c src/device/cuda_pattern.cu src/device/cuda_pattern.h
endif
