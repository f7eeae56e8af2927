description: 2 to 16 ranks, at sizes that do not divide evenly and are small enough for an emulator
samples: 1
warmup: 1

cases:
  - {workload: all_reduce, impl: all, dtype: &types [fp64, fp32, fp16, bf16], size: 4136, cache: hot}
  - {workload: all_gather, impl: all, dtype: *types, size: 4136, cache: hot}
  - {workload: reduce_scatter, impl: all, dtype: *types, size: 4136, cache: hot}
  - {workload: sendrecv, impl: all, dtype: *types, size: 4136, cache: hot}

  - workload: pipelined_gemm
    impl: all
    mode: [all_gather, reduce_scatter]
    dtype: [fp64, fp32, tf32, fp16, bf16]
    m: 67
    n: 35
    k: 37
    cache: hot

  - {workload: pipelined_gemm, impl: all, overlap: off, m: 128, n: 128, k: 32, cache: hot}

  - workload: ring_attention
    impl: all
    dtype: [fp16, bf16]
    causal: [false, true]
    heads: 1
    head_dim: 64
    seq: 67
    cache: hot
