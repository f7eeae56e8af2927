description: 2 to 16 ranks, at sizes that do not divide evenly and are small enough for an emulator
samples: 1
warmup: 1

cases:
  - workload: all_reduce
    impl: all
    dtype: &types
      [fp64, fp32, fp16, bf16, fp8_e4m3, fp8_e5m2, int8, uint8, int32, uint32, int64, uint64]
    size: 4136
    cache: hot

  - {workload: all_gather, impl: all, dtype: *types, size: 4136, cache: hot}
  - {workload: reduce_scatter, impl: all, dtype: *types, size: 4136, cache: hot}
  - {workload: broadcast, impl: all, dtype: *types, size: 4136, cache: hot}
  - {workload: reduce, impl: all, dtype: *types, size: 4136, cache: hot}
  - {workload: all_to_all, impl: all, dtype: *types, size: 4136, cache: hot}
  - {workload: all_to_allv, impl: all, dtype: *types, size: 4136, cache: hot}
  - {workload: gather, impl: all, dtype: *types, size: 4136, cache: hot}
  - {workload: scatter, impl: all, dtype: *types, size: 4136, cache: hot}
  - {workload: sendrecv, impl: all, dtype: *types, size: 4136, cache: hot}
  - {workload: hypercube, impl: all, dtype: *types, size: 4136, cache: hot}
  - {workload: barrier, impl: all}

  - {workload: all_reduce, dtype: *types, op: [prod, max, min, avg, premulsum],
     size: 1032, cache: hot}
  - {workload: all_reduce, graph: [false, true], register: [local, symmetric],
     size: 4136, cache: hot}
  - {workload: all_reduce, nccl_algo: tree, nccl_proto: ll, size: 4136, cache: hot}
  - {workload: reduce_scatter, comm: [nccl, mpi], in_place: true, size: 4136, cache: hot}

  - {workload: latency, impl: all, size: 7, cache: hot}
  - {workload: bandwidth, impl: all, size: 1032, window: 3, cache: hot}
  - {workload: bidirectional, impl: all, size: 1032, window: 3, cache: hot}
  - {workload: pair_scan, impl: all, rounds: 2, size: 1032, cache: hot}
  - {workload: bisection, impl: all, pairing: random, rounds: 1, size: 1032, cache: hot}
  - {workload: incast, impl: all, size: 1032, cache: hot}
  - {workload: congestion, impl: all, load: all_to_all, load_size: 1032, cache: hot}
  - {workload: halo, impl: all, dtype: [fp64, fp32], nx: 19, ny: 7, nz: 3, width: 2, cache: hot}

  - workload: pipelined_gemm
    mode: [all_gather, reduce_scatter]
    dtype: [fp64, fp32, tf32, fp16, bf16]
    m: 67
    n: 35
    k: 37
    cache: hot

  - {workload: pipelined_gemm, overlap: off, m: 128, n: 128, k: 32, cache: hot}
  - {workload: pipelined_gemm, impl: &own [mma, wgmma], dtype: &halves [fp16, bf16],
     mode: reduce_scatter, chunks: 1, m: 67, n: 40, k: 384, cache: hot}

  - {workload: soak, dtype: [fp64, fp32, tf32, fp16, bf16], size: 1004,
     m: 67, n: 35, k: 37, cache: hot}
  - {workload: power_step, dtype: [fp64, fp32, tf32, fp16, bf16], period: 0.1,
     m: 67, n: 35, k: 37, cache: hot}

  - workload: ring_attention
    impl: all
    dtype: [fp16, bf16]
    causal: [false, true]
    heads: 1
    head_dim: 64
    seq: 67
    cache: hot

  - {workload: ring_attention, pass: backward, causal: true, heads: 1, head_dim: 64, seq: 67,
     cache: hot}
  - {workload: ulysses_attention, impl: all, dtype: *halves, causal: true, heads: 2, head_dim: 64,
     seq: 35, cache: hot}

  - {workload: summa, dtype: &five [fp64, fp32, tf32, fp16, bf16], m: 13, n: 19, k: 37, panel: 16,
     cache: hot}
  - {workload: summa, impl: *own, dtype: *halves, m: 13, n: 96, k: 32, panel: 16, cache: hot}
  - {workload: moe, dtype: [fp32, fp16, bf16], tokens: 23, hidden: 37, ffn: 45, skew: 0.5, cache: hot}
  - {workload: pipeline, dtype: *five, tokens: 7, width: 22, layers: 1, microbatches: 3, cache: hot}

  - {workload: train_step, impl: mma, model: tiny, layers: 1, seq: 12, layout: all, shard: full,
     recompute: false}
  - {workload: train_step, impl: wgmma, model: tiny, layers: 1, seq: 3}
  - {workload: inference_step, impl: all, model: tiny, layers: 1, batch: 1, prompt: 3, generate: 2}
