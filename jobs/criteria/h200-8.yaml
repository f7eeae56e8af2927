# Floors for nodes of 8 H200, with NVLink SHARP: `clustermark check --criteria h200-8`.
# They are closer to the published figures than the models' ranges are, and none has been tried on
# hardware with clustermark. Copy this file and put your contract's figures in.
floors:
  - workload: gemm
    params: {m: 8192, n: 8192, k: 8192, dtype: bf16}
    device: "NVIDIA H200"
    typical: 730 TFLOP/s
    min: 620 TFLOP/s
    source: 85% of huggingface/gpu-fryer, for the H100
  - workload: stream
    params: {op: triad, size: 1G..}
    device: "NVIDIA H200"
    typical: 4150 GB/s
    min: 3735 GB/s
    source: 90% of Azure/AI-benchmarking-guide
  - workload: all_reduce
    params: {size: 1G..}
    device: "NVIDIA H200"
    ranks: 8
    nodes: 1
    typical: 480 GB/s
    min: 431 GB/s
    source: the floor of Azure/azurehpc-health-checks
