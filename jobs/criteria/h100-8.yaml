# Floors for nodes of 8 H100 SXM, with NVLink SHARP: `clustermark check --criteria h100-8`.
# They are closer to the published figures than the models' ranges are, and none has been tried on
# hardware with clustermark. Copy this file and put your contract's figures in.
floors:
  - workload: gemm
    params: {m: 8192, n: 8192, k: 8192, dtype: bf16}
    device: "*H100 80GB HBM3"
    typical: 730 TFLOP/s
    min: 620 TFLOP/s
    source: 85% of huggingface/gpu-fryer
  - workload: stream
    params: {op: triad, size: 1G..}
    device: "*H100 80GB HBM3"
    typical: 2970 GB/s
    min: 2670 GB/s
    source: 90% of Azure/AI-benchmarking-guide
  - workload: all_reduce
    params: {size: 1G..}
    device: "*H100 80GB HBM3"
    ranks: 8
    nodes: 1
    typical: 466 GB/s
    min: 419 GB/s
    source: 90% of Azure/AI-benchmarking-guide, at 1 GiB, and Azure/azurehpc-health-checks wants 460 GB/s
