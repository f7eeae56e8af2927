libclustermark_a_SOURCES += \
	kernels/stream/cpu.c kernels/stream/cpu.h kernels/stream/stream.h kernels/stream/workload.c

if HAVE_CUDA
libclustermark_a_SOURCES += \
	kernels/tile.cuh kernels/stream/cuda.cu
endif

# These are compiled once for each instruction set, and chosen between at run time.
SIMD_FILES = kernels/isa.h kernels/simd.h kernels/stream/simd.c
SIMD_FLAGS = $(PRODUCT_CFLAGS) -ffp-contract=fast

SIMD_ARCHIVES = libportable.a
libportable_a_SOURCES = $(SIMD_FILES)
libportable_a_CFLAGS = $(SIMD_FLAGS) -DCM_SIMD_BYTES=16
if X86_64
SIMD_ARCHIVES += libavx2.a libavx512.a
libavx2_a_SOURCES = $(SIMD_FILES)
libavx2_a_CFLAGS = $(SIMD_FLAGS) -DCM_SIMD_BYTES=32 -mavx2 -mfma
libavx512_a_SOURCES = $(SIMD_FILES)
libavx512_a_CFLAGS = $(SIMD_FLAGS) -DCM_SIMD_BYTES=64 -mavx512f -mfma
endif
noinst_LIBRARIES += $(SIMD_ARCHIVES)
include $(srcdir)/kernels/parts/gemm.am
include $(srcdir)/kernels/parts/quant.am
include $(srcdir)/kernels/parts/attention.am
include $(srcdir)/kernels/parts/decode.am
include $(srcdir)/kernels/parts/rows.am
include $(srcdir)/kernels/parts/device.am
include $(srcdir)/kernels/parts/hopper.am
