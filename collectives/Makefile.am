libclustermark_a_SOURCES += \
	collectives/comm/calls.c collectives/comm/calls.h collectives/comm/comms.c \
	collectives/comm/comms.h collectives/comm/mpi.c collectives/comm/mpi_collectives.c \
	collectives/comm/mpi_comm.c collectives/comm/mpi_comm.h collectives/comm/mpi_elements.c

libclustermark_a_SOURCES += \
	collectives/basic/all_gather.c collectives/basic/all_reduce.c \
	collectives/basic/all_to_all.c collectives/basic/all_to_allv.c collectives/basic/barrier.c \
	collectives/basic/basic.c collectives/basic/basic.h collectives/basic/broadcast.c \
	collectives/basic/gather.c collectives/basic/hypercube.c collectives/basic/params.c \
	collectives/basic/params.h collectives/basic/reduce.c collectives/basic/reduce_scatter.c \
	collectives/basic/scatter.c collectives/basic/sendrecv.c collectives/basic/traffic.c \
	collectives/basic/traffic.h collectives/basic/workloads.h

libclustermark_a_SOURCES += \
	collectives/parallel/pipelined_gemm.c collectives/parallel/ring.c \
	collectives/parallel/ring.h collectives/parallel/ring_attention.c

if HAVE_CUDA
libclustermark_a_SOURCES += collectives/comm/mpi_cuda.c
endif
if HAVE_NCCL
libclustermark_a_SOURCES += \
	collectives/comm/nccl.c collectives/comm/nccl_calls.c collectives/comm/nccl_comm.h \
	collectives/comm/nccl_options.c
endif
