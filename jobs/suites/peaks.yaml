description: the device's limits by measurement; give the results to another run as --peaks

cases:
  - workload: peak
    cuda: {impl: fma, dtype: [fp32, fp64]}

  - workload: peak
    backend: cuda
    impl: [mma, wgmma]
    dtype: [int8, fp8_e4m3, fp8_e5m2, bf16, fp16, tf32, fp64]

  - workload: stream
