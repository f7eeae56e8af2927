description: one GPU, at sizes that fill no tile and are small enough for a sanitizer or an emulator
samples: 1
warmup: 1

cases:
  - {workload: gemm, impl: all, dtype: &all [fp64, fp32, tf32, fp16, bf16], m: 67, n: 45, k: 131, cache: hot}
  # Multiples of 8 reach the tensor-core kernels.
  - {workload: gemm, impl: all, dtype: *all, m: 136, n: 72, k: 88, cache: hot}

  - workload: attention
    impl: all
    dtype: [fp16, bf16]
    head_dim: [64, 128]
    causal: [false, true]
    batch: 1
    heads: 2
    kv_heads: 1
    seq: 131
    cache: hot

  - {workload: stream, impl: all, dtype: [fp64, fp32], size: 8200, cache: hot}
  - {workload: host_copy, impl: all, memory: [pinned, pageable, gather], size: 8204, cache: hot}
