description: several ranks, at the default sizes; few iterations, since sockets may carry them
samples: 1
warmup: 1

cases:
  - {workload: all_reduce, impl: all, dtype: &types [fp64, fp32, fp16, bf16]}
  - {workload: all_gather, impl: all, dtype: *types}
  - {workload: reduce_scatter, impl: all, dtype: *types}
  - {workload: sendrecv, impl: all, dtype: *types}
  - {workload: broadcast, impl: all, size: 64M}
  - {workload: reduce, impl: all, size: 64M}
  - {workload: all_to_all, impl: all, size: 64M}
  - {workload: all_to_allv, impl: all, size: 64M}
  - {workload: gather, impl: all, size: 64M}
  - {workload: scatter, impl: all, size: 64M}
  - {workload: hypercube, impl: all, size: 64M}
  - {workload: barrier, impl: all}

  - {workload: latency, impl: all}
  - {workload: bandwidth, impl: all, window: 8}
  - {workload: bidirectional, impl: all, window: 8}
  - {workload: pair_scan, impl: all, rounds: 1, window: 1}
  - {workload: bisection, impl: all, pairing: worst, window: 1}
  - {workload: incast, impl: all}
  - {workload: congestion, impl: all, load: incast}
  - {workload: halo, impl: all, dtype: [fp64, fp32]}

  - {workload: ring_attention, impl: all, dtype: fp16, causal: false}
  - {workload: ring_attention, impl: all, dtype: bf16, causal: true}

  - {workload: pipelined_gemm, impl: all, mode: reduce_scatter, dtype: bf16}
  - {workload: pipelined_gemm, mode: all_gather, dtype: fp16}
  # Fewer rows, since choosing a kernel alone would send tens of gigabytes through the sockets.
  - {workload: pipelined_gemm, mode: all_gather, dtype: [tf32, fp32, fp64], m: 2048}

  - {workload: soak, dtype: [fp64, fp32, tf32, fp16, bf16], size: 16M}
  - {workload: power_step, dtype: [fp64, fp32, tf32, fp16, bf16], period: 1}

  - {workload: ring_attention, pass: backward, causal: true}
  - {workload: ulysses_attention, impl: all, causal: true}
  - {workload: summa, impl: all, m: 8192, n: 6144, k: 8192}
  - {workload: moe, tokens: 8K}
  - {workload: pipeline, layers: 2}

  # Llama 3.1 8B's own sizes, in as few layers as let two ranks share a GPU.
  - {workload: train_step, impl: all, layers: 1, seq: 4K}
  - {workload: inference_step, impl: all, layers: 2, batch: 16, generate: 16}
