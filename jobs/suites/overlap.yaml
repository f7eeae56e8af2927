description: what overlapping transfers with compute saves; add --energy for the joules

cases:
  - workload: pipelined_gemm
    mode: [all_gather, reduce_scatter]
    overlap: [on, off]
    chunks: [2, 4, 8]

  - workload: ring_attention
    causal: [false, true]
    overlap: [on, off]
    chunks: [1, 2, 4]
