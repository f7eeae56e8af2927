description: one GPU, at sizes that fill no tile and are small enough for a sanitizer or an emulator
samples: 1
warmup: 1

cases:
  - {workload: gemm, dtype: &wide [fp64, fp32, tf32, fp16, bf16], m: 67, n: 45, k: 131, cache: hot}
  # Multiples of 8 reach the tensor-core kernels.
  - {workload: gemm, dtype: *wide, m: 136, n: 72, k: 88, cache: hot}
  - {workload: gemm, impl: [mma, wgmma], dtype: &halves [fp16, bf16], m: 129, n: 264, k: 72, cache: hot}
  - {workload: gemm, dtype: [fp8_e4m3, fp8_e5m2, int8, mxfp8, nvfp4], m: 67, n: 48, k: 160, cache: hot}
  - {workload: gemm, dtype: fp8_e4m3, fast_accum: true, m: 67, n: 48, k: 160, cache: hot}
  - {workload: gemm, trans: [nn, nt, tt], batch: 3, m: 40, n: 24, k: 56, cache: hot}
  - {workload: gemm, groups: 3, gap: 0.001, m: 67, n: 24, k: 56, cache: hot}
  - {workload: quant_gemm, dtype: *halves, m: 17, n: 136, k: 264, cache: hot}

  - {workload: attention, impl: all, dtype: fp16, head_dim: 64, causal: true,
     batch: 1, heads: 2, kv_heads: 1, seq: 131, cache: hot}
  - {workload: attention, impl: all, dtype: bf16, batch: 1, heads: 1, seq: 131, cache: hot}
  - {workload: attention, pass: backward, head_dim: [64, 128], causal: true,
     batch: 1, heads: 2, kv_heads: 1, seq: 67, cache: hot}
  - {workload: decode_attention, dtype: *halves, batch: 3, heads: 4, kv_heads: 1, seq: 75,
     page_size: 5, prefix: 20, cache: hot}

  - {workload: rmsnorm, pass: &both [forward, backward], dtype: &three [fp32, fp16, bf16],
     rows: 5, width: 136, cache: hot}
  - {workload: softmax, pass: *both, dtype: *three, rows: 5, width: 136, cache: hot}
  - {workload: swiglu, pass: *both, dtype: *three, rows: 5, width: 136, cache: hot}
  - {workload: rope, pass: *both, dtype: *three, batch: 1, heads: 3, seq: 5, cache: hot}
  - {workload: cross_entropy, pass: *both, dtype: *three, rows: 5, vocab: 136, cache: hot}
  - {workload: embedding, pass: *both, dtype: *three, rows: 13, width: 136, vocab: 7, cache: hot}
  - {workload: adamw, dtype: *three, rows: 5, width: 136, cache: hot}
  - {workload: fusion, dtype: *three, batch: 1, heads: 3, seq: 5, cache: hot}

  - {workload: stream, dtype: [fp64, fp32], size: 8200, cache: hot}
  - {workload: host_copy, memory: [pinned, pageable, gather], size: 8204, cache: hot}
  - {workload: memory_latency, size: 16K, loads: 4096}
  - {workload: launch, depth: 7}
  - {workload: peak, impl: fma, dtype: [fp64, fp32], loops: 1}
  - {workload: peak, impl: mma, dtype: [fp64, tf32, fp16, bf16, fp8_e4m3, fp8_e5m2, int8], loops: 1}
  - {workload: peak, impl: wgmma, dtype: [tf32, fp16, bf16, fp8_e4m3, fp8_e5m2, int8], loops: 1}

  - {workload: offload, dtype: [fp64, fp32, tf32, fp16, bf16], batch: 5, layers: 3, hidden: 37, ffn: 21,
     heads: 2, kv_heads: 1, head_dim: 9}
  - {workload: offload, impl: [mma, wgmma], dtype: *halves, batch: 5, layers: 3, hidden: 40, ffn: 24,
     heads: 2, kv_heads: 1, head_dim: 8}
