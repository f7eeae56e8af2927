description: the best rate of each type over a range of shapes
seconds: 1

cases:
  # With n = 4096, tiles of 128 x 256 come in whole waves on 108, 132, 148 and 152 multiprocessors
  # for these m in turn: A100, H100 and H200, B200, GB200.
  - workload: gemm
    cpu: {dtype: [fp64, fp32], m: [512, 1536, 3072], n: 1536, k: [512, 2048], seconds: 0.3}
    cuda:
      dtype: &types [tf32, fp16, bf16, fp8_e4m3, fp8_e5m2, int8, mxfp8, nvfp4]
      m: [3456, 4224, 4736, 4864]
      n: 4096
      k: [4096, 16384]

  # Shapes that were the best in the searches of stas00/ml-engineering, on an H100 and a B200.
  - workload: gemm
    cpu: {impl: simd, dtype: [bf16, int8], m: [512, 2048], n: [960, 1920], k: [1024, 4096]}
    cuda: {dtype: *types, m: 2048, n: 2048, k: 13312}
  - workload: gemm
    cpu: {dtype: fp32}
    cuda: {dtype: *types, m: 1792, n: 16128, k: 3072}

  - workload: gemm
    cpu: {dtype: fp64}
    cuda: {dtype: *types, m: 8192, n: 8192, k: 8192}

  - workload: gemm
    cpu: {impl: simd, dtype: [bf16, int8]}
    cuda: {dtype: [fp64, fp32], m: [3456, 4224, 4736, 4864], n: 4096, k: 4096}
