description: one GPU, at the default sizes; torch_rates.py samples PyTorch for as long
seconds: 0.3

cases:
  - {workload: gemm, impl: all, dtype: [fp64, fp32, tf32, fp16, bf16]}
  - {workload: attention, impl: all, dtype: [fp16, bf16], causal: [false, true]}
  - {workload: stream, impl: all, dtype: [fp64, fp32]}
  - {workload: host_copy, impl: all, memory: [pinned, pageable, gather]}
