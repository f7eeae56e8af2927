# What a healthy GPU of each model reaches, so that a cluster that is slow everywhere fails. `check`
# always applies these, unless its criteria say `model_ranges: false`.
#
# No figure here was measured with clustermark, so each `min` is wide, and holds only for a case
# like its source's. It is three quarters of a published measurement, which is DCGM's usual margin.
# Where only a datasheet is at hand, it is 40% of the peak for GEMM, in which these cards run into
# their power limits, and 60% for memory. An all-reduce's starts from the ring algorithm's figure,
# so that a node without NVLink SHARP passes.
#
# A `device` pattern must match the whole name, so a MIG slice or an emulated GPU has no range.
floors:
  - workload: gemm
    params: &gemm {m: 8192, n: 8192, k: 8192, dtype: [bf16, fp16], timing: stream}
    device: "*A100-SXM*GB"
    typical: 253.7 TFLOP/s
    min: 190 TFLOP/s
    source: &azure Azure/AI-benchmarking-guide
  - workload: gemm
    params: *gemm
    device: "*A100-PCIE-40GB"
    typical: 224 TFLOP/s
    min: 168 TFLOP/s
    source: &fryer huggingface/gpu-fryer
  - workload: gemm
    params: *gemm
    device: "*A100 80GB PCIe"
    typical: 224 TFLOP/s
    min: 168 TFLOP/s
    source: huggingface/gpu-fryer, for the 40 GB card
  - workload: gemm
    params: *gemm
    device: "*H100 80GB HBM3"
    typical: 730 TFLOP/s
    min: 545 TFLOP/s
    source: *fryer
  - workload: gemm
    params: *gemm
    device: "NVIDIA H200"
    typical: 730 TFLOP/s
    min: 545 TFLOP/s
    source: huggingface/gpu-fryer, for the H100, which has the same cores
  - workload: gemm
    params: *gemm
    device: "*GH200*[B3e]"
    typical: 705 TFLOP/s
    min: 525 TFLOP/s
    source: *fryer
  - workload: gemm
    params: *gemm
    device: "NVIDIA GB200"
    typical: 1550 TFLOP/s
    min: 1160 TFLOP/s
    source: *fryer
  - workload: gemm
    params: *gemm
    device: "NVIDIA B200"
    min: 1045 TFLOP/s
    source: 60% of the 1745 TFLOP/s of its best shape, in stas00/ml-engineering
  - workload: gemm
    params: *gemm
    device: "*H100 PCIe"
    min: 302 TFLOP/s
    source: 40% of the datasheet's 756 TFLOP/s
  - workload: gemm
    params: *gemm
    device: "*H100 NVL"
    min: 334 TFLOP/s
    source: 40% of the datasheet's 835 TFLOP/s
  - workload: gemm
    params: *gemm
    device: "*L40S"
    min: 144 TFLOP/s
    source: 40% of the datasheet's 362 TFLOP/s
  - workload: gemm
    params: *gemm
    device: "*V100-SXM2-*GB"
    min: 50 TFLOP/s
    source: 40% of the datasheet's 125 TFLOP/s
  - workload: gemm
    params: *gemm
    device: "*V100-PCIE-*GB"
    min: 44 TFLOP/s
    source: 40% of the datasheet's 112 TFLOP/s

  - workload: stream
    params: &stream {op: [copy, triad], size: 1G.., timing: stream}
    device: "*A100-SXM*80GB"
    typical: 1610 GB/s
    min: 1205 GB/s
    source: *azure
  - workload: stream
    params: *stream
    device: "*H100 80GB HBM3"
    typical: 2900 GB/s
    min: 2175 GB/s
    source: *azure
  - workload: stream
    params: *stream
    device: "NVIDIA H200"
    typical: 4010 GB/s
    min: 3005 GB/s
    source: *azure
  - workload: stream
    params: *stream
    device: "*A100-*-40GB"
    min: 933 GB/s
    source: 60% of the datasheet's 1555 GB/s
  - workload: stream
    params: *stream
    device: "*A100 80GB PCIe"
    min: 1161 GB/s
    source: 60% of the datasheet's 1935 GB/s
  - workload: stream
    params: *stream
    device: "*H100 PCIe"
    min: 1200 GB/s
    source: 60% of the datasheet's 2000 GB/s
  - workload: stream
    params: *stream
    device: "*H100 NVL"
    min: 2340 GB/s
    source: 60% of the datasheet's 3900 GB/s
  - workload: stream
    params: *stream
    device: "*GH200*[B3e]"
    min: 2400 GB/s
    source: 60% of the datasheet's 4000 GB/s
  - workload: stream
    params: *stream
    device: "NVIDIA B200"
    min: 4620 GB/s
    source: 60% of the datasheet's 7700 GB/s
  - workload: stream
    params: *stream
    device: "NVIDIA GB200"
    min: 4800 GB/s
    source: 60% of the datasheet's 8000 GB/s
  - workload: stream
    params: *stream
    device: "*L40S"
    min: 518 GB/s
    source: 60% of the datasheet's 864 GB/s
  - workload: stream
    params: *stream
    device: "*V100-*GB"
    min: 540 GB/s
    source: 60% of the datasheet's 900 GB/s

  - workload: all_reduce
    params: &all_reduce
      size: 1G..
      dtype: [fp32, fp64, fp16, bf16]
      op: sum
      impl: nccl
      timing: stream
      nccl_algo: [auto, ring, nvls, null]
      nccl_proto: [auto, null]
      # Settings of nccl-tests that an import records.
      unalign: null
      blocking: null
      aggregated_iterations: null
      device_implementation: null
      cta_policy: null
    device: "*A100-SXM*GB"
    ranks: 8
    nodes: 1
    typical: 231.6 GB/s
    min: 173 GB/s
    source: *azure
  - workload: all_reduce
    params: *all_reduce
    device: "*H100 80GB HBM3"
    ranks: 8
    nodes: 1
    typical: 466 GB/s
    min: 277 GB/s
    source: Azure/AI-benchmarking-guide, and 370 GB/s by ring in issue 212 of NVIDIA/nccl-tests
  - workload: all_reduce
    params: *all_reduce
    device: "NVIDIA H200"
    ranks: 8
    nodes: 1
    typical: 480 GB/s
    min: 275 GB/s
    source: stas00/ml-engineering, which has 367.2 GB/s by ring
  - workload: all_reduce
    params: *all_reduce
    device: "NVIDIA B200"
    ranks: 8
    nodes: 1
    typical: 838 GB/s
    min: 510 GB/s
    source: stas00/ml-engineering, which has 682.2 GB/s by ring
  - workload: all_reduce
    params: *all_reduce
    device: "NVIDIA GB200"
    ranks: 4
    nodes: 1
    typical: 679.6 GB/s
    min: 505 GB/s
    source: *azure

  # Between two nodes under one switch, against the rate of each rank's nearest port. The margin
  # leaves room for a PCIe link that is slower than the port.
  - workload: pair_scan
    params: {size: 32M.., traffic: [bidirectional, bandwidth], impl: nccl, timing: stream}
    min_port_share: 30%
    source: 30% of its ports' rate, where issue 119 of NVIDIA/nccl-tests expects 96%
