# Floors for nodes of 8 B200: `clustermark check --criteria b200-8`.
# They are closer to the published figures than the models' ranges are, and none has been tried on
# hardware with clustermark. Copy this file and put your contract's figures in.
floors:
  - workload: gemm
    params: {m: 8192, n: 8192, k: 8192, dtype: bf16}
    device: "NVIDIA B200"
    min: 1220 TFLOP/s
    source: 70% of the 1745 TFLOP/s of its best shape, in stas00/ml-engineering
  - workload: stream
    params: {op: triad, size: 1G..}
    device: "NVIDIA B200"
    min: 5390 GB/s
    source: 70% of the datasheet's 7700 GB/s
  - workload: all_reduce
    params: {size: 1G..}
    device: "NVIDIA B200"
    ranks: 8
    nodes: 1
    typical: 838 GB/s
    min: 580 GB/s
    source: 85% of the 682.2 GB/s by ring, in stas00/ml-engineering
