libclustermark_a_SOURCES += \
	kernels/counts.h kernels/narrow.h kernels/probe.h \
	kernels/attention/attention.c kernels/attention/attention.h kernels/attention/backward.c \
	kernels/attention/backward.h kernels/attention/cpu.c kernels/attention/cpu.h \
	kernels/attention/reference.c kernels/attention/reference.h kernels/attention/verify.c \
	kernels/attention/verify.h kernels/attention/verify_backward.c \
	kernels/attention/verify_forward.c kernels/attention/workload.c \
	kernels/combine/combine.h kernels/combine/cpu.c \
	kernels/decode_attention/case.h kernels/decode_attention/cpu.c \
	kernels/decode_attention/cpu.h kernels/decode_attention/decode.h \
	kernels/decode_attention/reference.c kernels/decode_attention/schedule.c \
	kernels/decode_attention/schedule.h kernels/decode_attention/workload.c \
	kernels/gemm/blas.c kernels/gemm/cpu.c kernels/gemm/dot.c kernels/gemm/dot.h \
	kernels/gemm/gemm.c kernels/gemm/gemm.h kernels/gemm/inputs.c kernels/gemm/inputs.h \
	kernels/gemm/reference.c kernels/gemm/scales.h kernels/gemm/workload.c \
	kernels/generation/cpu.c kernels/generation/generation.h \
	kernels/host_copy/cpu.c kernels/host_copy/host_copy.h kernels/host_copy/workload.c \
	kernels/launch/cpu.c kernels/launch/launch.h kernels/launch/workload.c \
	kernels/layers/adamw.c kernels/layers/call.h kernels/layers/case.c kernels/layers/case.h \
	kernels/layers/cpu.c kernels/layers/cpu.h kernels/layers/crew.c kernels/layers/crew.h \
	kernels/layers/cross_entropy.c kernels/layers/inputs.c \
	kernels/layers/embedding.c kernels/layers/layers.c kernels/layers/layers.h \
	kernels/layers/rmsnorm.c kernels/layers/rope.c kernels/layers/softmax.c \
	kernels/layers/swiglu.c kernels/layers/verify.c \
	kernels/memory_latency/chase.h kernels/memory_latency/cpu.c \
	kernels/memory_latency/workload.c \
	kernels/peak/cpu.c kernels/peak/cpu.h kernels/peak/peak.h kernels/peak/workload.c \
	kernels/quant_gemm/cpu.c kernels/quant_gemm/cpu.h kernels/quant_gemm/quant_gemm.h \
	kernels/quant_gemm/reference.c kernels/quant_gemm/weights.c kernels/quant_gemm/workload.c \
	kernels/step/audit.c kernels/step/audit.h kernels/step/audit_attention.c \
	kernels/step/audit_attention_backward.c kernels/step/audit_layer.c \
	kernels/step/audit_product.c kernels/step/auditor.h kernels/step/ops.c kernels/step/ops.h \
	kernels/step/view.c kernels/step/view.h kernels/step/weighted_sum.c \
	kernels/step/weighted_sum.h \
	kernels/stream/cpu.c kernels/stream/cpu.h kernels/stream/stream.h kernels/stream/workload.c

if HAVE_CUDA
libclustermark_a_SOURCES += \
	kernels/persistent.cuh kernels/planning.cuh kernels/tile.cuh kernels/tile_hopper.cuh \
	kernels/tile_wgmma.cuh \
	kernels/attention/mma.cu kernels/attention/mma_backward.cu \
	kernels/attention/mma_backward.cuh kernels/attention/wgmma.cu \
	kernels/attention/wgmma_rows.cuh \
	kernels/combine/cuda.cu \
	kernels/decode_attention/mma.cu kernels/decode_attention/ring.cuh \
	kernels/gemm/cublaslt.c kernels/gemm/cublaslt_product.c kernels/gemm/cublaslt_product.h \
	kernels/gemm/mma.cu kernels/gemm/wgmma.cu \
	kernels/generation/cuda.cu \
	kernels/host_copy/gather.cu \
	kernels/launch/cuda.cu \
	kernels/layers/cuda.cu kernels/layers/elementwise.cuh kernels/layers/embedding.cuh \
	kernels/layers/reductions.cuh kernels/layers/row.cuh \
	kernels/memory_latency/cuda.cu \
	kernels/peak/fma.cu kernels/peak/mma.cu kernels/peak/mma.cuh kernels/peak/mma_fp8.cu \
	kernels/peak/wgmma.cu \
	kernels/quant_gemm/mma.cu kernels/quant_gemm/mma.h kernels/quant_gemm/mma_pack.c \
	kernels/quant_gemm/stripes.cuh kernels/quant_gemm/unpack.cuh \
	kernels/stream/cuda.cu
if HAVE_CUDNN
libclustermark_a_SOURCES += \
	kernels/attention/cudnn.c kernels/attention/cudnn_api.c kernels/attention/cudnn_api.h \
	kernels/attention/cudnn_engines.c kernels/attention/cudnn_graph.c \
	kernels/attention/cudnn_graph.h
else
libclustermark_a_SOURCES += kernels/attention/cudnn_absent.c
endif
endif

# These have instructions that only Hopper has, and that Ada was the first to have.
%wgmma.o: CUDA_GENCODE = -gencode arch=compute_90a,code=sm_90a -gencode arch=compute_90a,code=compute_90a
%mma_fp8.o: CUDA_GENCODE = -gencode arch=compute_89,code=sm_89 -gencode arch=compute_89,code=compute_89

# These are compiled once for each instruction set, and chosen between at run time.
SIMD_FILES = \
	kernels/isa.h kernels/simd.h \
	kernels/attention/simd.c kernels/attention/simd_backward.c kernels/attention/simd_product.h \
	kernels/decode_attention/simd.c \
	kernels/layers/simd.c kernels/layers/simd_embedding.h kernels/layers/simd_share.h \
	kernels/layers/simd_sums.h kernels/layers/sweep.h \
	kernels/peak/simd.c \
	kernels/quant_gemm/simd.c \
	kernels/stream/simd.c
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
