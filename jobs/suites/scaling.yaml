description: strong and weak scaling of the workloads that compute, from one GPU up; for submit

cases:
  - {workload: all_reduce, cpu: {size: 16M}, cuda: {size: 1G}}

  - {workload: pipelined_gemm, mode: [all_gather, reduce_scatter]}

  - {workload: summa}
  - {workload: summa, scale: weak, cpu: {m: 512, n: 512}, cuda: {m: 8192, n: 8192}}

  - {workload: ring_attention, causal: true, pass: [forward, backward]}
  - {workload: ulysses_attention, causal: true, pass: [forward, backward]}

  - {workload: moe, scale: weak, cpu: {tokens: 512}, cuda: {tokens: 4K}}

  # With 4 layers, Llama 3.1 8B trains on one GPU of 80 GB.
  - {workload: train_step, layers: 4, shard: [none, full], scale: weak, batch: 1}
  - {workload: train_step, layers: 4, shard: none, cpu: {batch: 16}, cuda: {batch: 64}}
