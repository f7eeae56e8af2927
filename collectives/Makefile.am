libclustermark_a_SOURCES += \
	collectives/comm/calls.c collectives/comm/calls.h collectives/comm/comms.c \
	collectives/comm/comms.h collectives/comm/mpi.c collectives/comm/mpi_background.c \
	collectives/comm/mpi_collectives.c collectives/comm/mpi_comm.c collectives/comm/mpi_comm.h \
	collectives/comm/mpi_elements.c collectives/comm/environment.c collectives/comm/environment.h

libclustermark_a_SOURCES += \
	collectives/basic/all_gather.c collectives/basic/all_reduce.c \
	collectives/basic/all_to_all.c collectives/basic/all_to_allv.c collectives/basic/barrier.c \
	collectives/basic/basic.c collectives/basic/basic.h collectives/basic/broadcast.c \
	collectives/basic/gather.c collectives/basic/hypercube.c collectives/basic/params.c \
	collectives/basic/params.h collectives/basic/reduce.c collectives/basic/reduce_scatter.c \
	collectives/basic/scatter.c collectives/basic/sendrecv.c collectives/basic/traffic.c \
	collectives/basic/traffic.h collectives/basic/workloads.h

libclustermark_a_SOURCES += \
	collectives/parallel/line.c collectives/parallel/line.h collectives/parallel/line_audit.c \
	collectives/parallel/line_audit.h collectives/parallel/line_audit_copies.c \
	collectives/parallel/line_audit_sums.c collectives/parallel/line_auditor.h \
	collectives/parallel/offload.c collectives/parallel/parts.h \
	collectives/parallel/pipelined_gemm.c collectives/parallel/ring.c \
	collectives/parallel/ring.h collectives/parallel/summa.c

libclustermark_a_SOURCES += \
	collectives/context/backward.c collectives/context/context.c collectives/context/context.h \
	collectives/context/deal.c collectives/context/deal.h collectives/context/divided.c \
	collectives/context/divided.h collectives/context/forward.c collectives/context/ring_attention.c \
	collectives/context/ulysses_attention.c collectives/context/visit.h \
	collectives/inference/checks.c collectives/inference/checks.h collectives/inference/engine.c \
	collectives/inference/engine.h collectives/inference/plan.c collectives/inference/workload.c \
	collectives/moe/check.c collectives/moe/check.h collectives/moe/experts.c \
	collectives/moe/experts.h collectives/moe/routing.c collectives/moe/routing.h \
	collectives/moe/shuffle.c collectives/moe/shuffle.h collectives/moe/workload.c \
	collectives/pipeline/exact.c collectives/pipeline/exact.h collectives/pipeline/executor.c \
	collectives/pipeline/executor.h collectives/pipeline/forecast.c \
	collectives/pipeline/forecast.h collectives/pipeline/schedule.c \
	collectives/pipeline/schedule.h collectives/pipeline/timetable.c \
	collectives/pipeline/timetable.h collectives/pipeline/workload.c \
	collectives/training/batches.c collectives/training/batches.h collectives/training/checks.c \
	collectives/training/checks.h collectives/training/layout.c collectives/training/layout.h \
	collectives/training/parameters.c collectives/training/parameters.h \
	collectives/training/replicas.c collectives/training/replicas.h collectives/training/step.c \
	collectives/training/step.h collectives/training/workload.c \
	collectives/transformer/backward.c collectives/transformer/forward.c \
	collectives/transformer/linear.c collectives/transformer/linear.h \
	collectives/transformer/memory.c collectives/transformer/shapes.h \
	collectives/transformer/transformer.h collectives/transformer/weights.c

if HAVE_CUDA
libclustermark_a_SOURCES += collectives/comm/mpi_cuda.c
endif
if HAVE_NCCL
libclustermark_a_SOURCES += \
	collectives/comm/nccl.c collectives/comm/nccl_calls.c collectives/comm/nccl_comm.h \
	collectives/comm/nccl_options.c
endif
