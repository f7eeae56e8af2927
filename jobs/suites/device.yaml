description: each device alone, at sizes that fill it; compare the ranks to find a slow one

cases:
  - workload: gemm
    cpu: {dtype: [fp64, fp32]}
    cuda: {dtype: [fp64, fp32, tf32, fp16, bf16]}

  - workload: attention
    head_dim: [64, 128]
    causal: [false, true]

  - workload: stream

  - workload: host_copy
