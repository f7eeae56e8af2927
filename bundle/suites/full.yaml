description: one GPU, at the default sizes; `aims` and torch_rates.py read its rows
seconds: 0.3

cases:
  - {workload: gemm, dtype: [fp64, fp32, tf32, fp16, fp8_e4m3, fp8_e5m2, int8, mxfp8, nvfp4]}
  # A second under load, since boost clocks would flatter the first to run.
  - {workload: gemm, impl: all, seconds: 1}
  - {workload: gemm, dtype: fp16, m: [1, 16], n: 28672, k: 8192}
  - {workload: quant_gemm, dtype: fp16, bits: 4, m: [1, 16]}
  - {workload: quant_gemm, bits: 8, m: 128}

  - {workload: attention, impl: all, seconds: 1}
  - {workload: attention, impl: all, dtype: fp16, causal: true}
  - {workload: attention, pass: backward}
  - {workload: decode_attention, batch: [1, 64]}

  - {workload: stream, op: [copy, triad], dtype: fp32}
  # Half the default sizes, since one core checks every element.
  - {workload: rmsnorm, rows: 16K, pass: &both [forward, backward]}
  - {workload: softmax, rows: 16K, pass: *both}
  - {workload: swiglu, rows: 4K, pass: *both}
  - {workload: rope, batch: 2, pass: *both}
  - {workload: cross_entropy, rows: 1K, pass: *both}
  - {workload: embedding, rows: 16K, vocab: 64K, pass: *both}
  - {workload: adamw, rows: 7K}
  - {workload: fusion, batch: 2}

  - {workload: host_copy, memory: [pinned, pageable, gather], seconds: 0.1}
  - {workload: memory_latency, size: [16K, 4M, 1G], seconds: 0.1}
  - {workload: launch, seconds: 0.1}
  - {workload: peak, impl: fma, dtype: fp32}
  - {workload: peak, impl: [mma, wgmma], dtype: bf16}
  - {workload: offload, impl: all, layers: 3, batch: 4096}
