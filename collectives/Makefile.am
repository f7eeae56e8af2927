libclustermark_a_SOURCES += \
	collectives/comm/comms.c collectives/comm/comms.h collectives/comm/mpi.c

libclustermark_a_SOURCES += \
	collectives/basic/all_gather.c collectives/basic/all_reduce.c collectives/basic/basic.c \
	collectives/basic/basic.h collectives/basic/reduce_scatter.c collectives/basic/sendrecv.c \
	collectives/basic/workloads.h

libclustermark_a_SOURCES += \
	collectives/parallel/pipelined_gemm.c collectives/parallel/ring.c \
	collectives/parallel/ring.h collectives/parallel/ring_attention.c

if HAVE_NCCL
libclustermark_a_SOURCES += collectives/comm/nccl.c
endif
