description: every single-device kernel, in every implementation; some minutes

cases:
  - workload: peak
    cuda: {impl: fma, dtype: [fp64, fp32]}
  - {workload: peak, backend: cuda, impl: mma, dtype: [fp64, tf32, fp16, bf16, fp8_e4m3, fp8_e5m2, int8]}
  - {workload: peak, backend: cuda, impl: wgmma, dtype: [tf32, fp16, bf16, fp8_e4m3, fp8_e5m2, int8]}

  - workload: stream

  - workload: gemm
    cpu: {dtype: [fp64, fp32]}
    cuda: {dtype: [fp64, fp32, tf32, fp8_e4m3, fp8_e5m2, int8, mxfp8, nvfp4]}
  - workload: gemm
    cpu: {impl: simd, dtype: [bf16, int8]}
    cuda: {impl: all, dtype: [fp16, bf16]}
  - {workload: gemm, backend: cuda, dtype: fp8_e4m3, fast_accum: true}
  - {workload: gemm, trans: [nn, nt, tt]}
  - workload: gemm
    batch: 16
    cpu: {m: 512, n: 512, k: 512}
    cuda: {m: 2048, n: 2048, k: 2048}
  - {workload: gemm, groups: 8}
  - {workload: gemm, gap: 0.01}

  - {workload: quant_gemm, impl: all}
  # The same shapes with weights that are not quantised.
  - workload: gemm
    m: 1..128
    cpu: {n: 4096, k: 4096}
    cuda: {n: 28672, k: 8192}

  - {workload: attention, impl: all, head_dim: [64, 128], causal: [false, true]}
  - {workload: attention, pass: backward, head_dim: [64, 128], causal: [false, true]}
  - {workload: decode_attention, impl: all}
  - {workload: decode_attention, impl: all, batch: 32, seq: 256, prefix: 4096}

  - {workload: rmsnorm, impl: all, pass: &both [forward, backward]}
  - {workload: softmax, impl: all, pass: *both}
  - {workload: swiglu, impl: all, pass: *both}
  - {workload: rope, impl: all, pass: *both}
  - {workload: cross_entropy, impl: all, pass: *both}
  - {workload: embedding, impl: all, pass: *both}
  - {workload: adamw, impl: all}
  - {workload: fusion, impl: all, seq: [8, 8192]}

  - {workload: host_copy, memory: [pinned, pageable, gather]}
  - workload: memory_latency
  - workload: launch
