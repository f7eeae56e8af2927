description: each workload but power_step, in about a minute; too short for a baseline
seconds: 0.3

cases:
  - workload: gemm
    cpu: {dtype: [fp64, fp32], m: 1024, n: 1024, k: 1024}
    cuda: {dtype: [fp64, fp32, tf32, fp16, bf16], m: 4096, n: 4096, k: 4096, seconds: 1}

  - workload: attention
    causal: [false, true]
    cpu: {heads: 2}
    cuda: {seconds: 1}

  - {workload: quant_gemm, bits: 4, m: [1, 16], seconds: 0.1}
  - {workload: decode_attention, batch: [1, 16], heads: 4, kv_heads: 1, seconds: 0.1}

  # Smaller than by default, since checking every element takes far longer than timing.
  - {workload: rmsnorm, seconds: 0.1, cpu: {rows: 2K}, cuda: {rows: 8K}}
  - {workload: softmax, seconds: 0.1, cpu: {rows: 2K}, cuda: {rows: 8K}}
  - {workload: swiglu, seconds: 0.1, cpu: {rows: 512}, cuda: {rows: 2K}}
  - {workload: rope, seconds: 0.1, seq: 2K}
  - {workload: cross_entropy, seconds: 0.1, cpu: {rows: 256}, cuda: {rows: 512}}
  - {workload: embedding, seconds: 0.1, cpu: {rows: 2K}, cuda: {rows: 8K}}
  - {workload: adamw, seconds: 0.1, cpu: {rows: 1K}, cuda: {rows: 4K}}
  - {workload: fusion, mode: fused, seconds: 0.1, seq: 2K}

  - {workload: peak, seconds: 0.1, cpu: {dtype: fp32}, cuda: {impl: fma, dtype: fp32}}
  - {workload: memory_latency, size: [16K, 256M], seconds: 0.1}
  - {workload: launch, seconds: 0.1}

  - workload: stream
    cpu: {size: 64M}

  - {workload: host_copy, seconds: 0.1}

  - workload: all_reduce
    seconds: 0.1
    cpu: {size: "8..32M:x4"}
    cuda: {size: "8..512M:x4"}

  - workload: all_gather
    seconds: 0.1
    cpu: {size: "2K..32M:x4"}
    cuda: {size: "2K..512M:x4"}

  - workload: reduce_scatter
    seconds: 0.1
    cpu: {size: "2K..32M:x4"}
    cuda: {size: "2K..512M:x4"}

  - workload: sendrecv
    seconds: 0.1
    cpu: {size: "2K..32M:x4"}
    cuda: {size: "2K..512M:x4"}

  - {workload: broadcast, seconds: 0.1}
  - {workload: reduce, seconds: 0.1}
  - {workload: all_to_all, seconds: 0.1}
  - {workload: all_to_allv, seconds: 0.1}
  - {workload: gather, seconds: 0.1}
  - {workload: scatter, seconds: 0.1}
  - {workload: hypercube, seconds: 0.1}
  - {workload: barrier, seconds: 0.1}

  - {workload: latency, seconds: 0.1}
  - {workload: bandwidth, seconds: 0.1}
  - {workload: bidirectional, seconds: 0.1}
  - {workload: pair_scan, rounds: 3}
  - {workload: bisection, pairing: worst, seconds: 0.1}
  - {workload: incast, seconds: 0.1}
  - {workload: congestion, load: all_to_all}
  - {workload: halo, seconds: 0.1}

  - workload: soak
    cpu: {m: 512, n: 512, k: 512, size: 1M}
    cuda: {m: 4096, n: 4096, k: 4096, size: 64M, seconds: 1}

  - workload: pipelined_gemm
    mode: [all_gather, reduce_scatter]
    overlap: [on, off]
    cpu: {m: 2048, n: 512, k: 512}
    cuda: {m: 16384, n: 8192, k: 8192, seconds: 1}

  - workload: ring_attention
    causal: true
    overlap: [on, off]
    cpu: {heads: 2}
    cuda: {heads: 16, seconds: 1}

  - workload: ulysses_attention
    causal: true
    cpu: {heads: 2, seconds: 0.1}
    cuda: {heads: 16, seconds: 1}

  - workload: summa
    cpu: {m: 512, n: 512, k: 512, seconds: 0.1}
    cuda: {m: 8192, n: 8192, k: 8192, seconds: 1}

  - {workload: offload, layers: 3, cpu: {batch: 16, seconds: 0.1}, cuda: {batch: 4096}}
  - {workload: moe, cpu: {tokens: 512, seconds: 0.1}, cuda: {tokens: 8K, ffn: 4096, seconds: 1}}
  - {workload: pipeline, layers: 2, cpu: {tokens: 32, seconds: 0.1}, cuda: {seconds: 1}}

  - {workload: train_step, layers: 1, cpu: {seq: 64, seconds: 0.1}, cuda: {seq: 2K, seconds: 1}}
  - {workload: inference_step, layers: 1, batch: 4, cpu: {seconds: 0.1}, cuda: {generate: 16}}
