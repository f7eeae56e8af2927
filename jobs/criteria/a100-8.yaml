# Floors for nodes of 8 A100 SXM 80 GB: `clustermark check --criteria a100-8`.
# They are closer to the published figures than the models' ranges are, and none has been tried on
# hardware with clustermark. Copy this file and put your contract's figures in.
floors:
  - workload: gemm
    params: {m: 8192, n: 8192, k: 8192, dtype: bf16}
    device: "*A100-SXM*80GB"
    typical: 253.7 TFLOP/s
    min: 215 TFLOP/s
    source: 85% of Azure/AI-benchmarking-guide, for fp16
  - workload: stream
    params: {op: triad, size: 1G..}
    device: "*A100-SXM*80GB"
    typical: 1700 GB/s
    min: 1530 GB/s
    source: 90% of Azure/AI-benchmarking-guide
  - workload: all_reduce
    params: {size: 1G..}
    device: "*A100-SXM*80GB"
    ranks: 8
    nodes: 1
    typical: 231.6 GB/s
    min: 196 GB/s
    source: 85% of Azure/AI-benchmarking-guide, at 8 GiB, where Azure/azurehpc-health-checks wants 228 GB/s
