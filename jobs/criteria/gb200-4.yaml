# Floors for nodes of 4 GB200: `clustermark check --criteria gb200-4`.
# They are closer to the published figures than the models' ranges are, and none has been tried on
# hardware with clustermark. Copy this file and put your contract's figures in.
floors:
  - workload: gemm
    params: {m: 8192, n: 8192, k: 8192, dtype: bf16}
    device: "NVIDIA GB200"
    typical: 1550 TFLOP/s
    min: 1315 TFLOP/s
    source: 85% of huggingface/gpu-fryer
  - workload: stream
    params: {op: triad, size: 1G..}
    device: "NVIDIA GB200"
    min: 5600 GB/s
    source: 70% of the datasheet's 8000 GB/s
  - workload: all_reduce
    params: {size: 1G..}
    device: "NVIDIA GB200"
    ranks: 4
    nodes: 1
    typical: 679.6 GB/s
    min: 575 GB/s
    source: 85% of Azure/AI-benchmarking-guide
