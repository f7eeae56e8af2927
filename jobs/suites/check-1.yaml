description: check's level 1, each node by itself, meant to take under 30 s
seconds: 0.5

# The tests of single devices go first, so that a bad one is found before others depend on it.
cases:
  - workload: gemm
    cuda: {dtype: bf16, m: 8192, n: 8192, k: 8192, seconds: 2}
    cpu: {dtype: fp32, m: 1024, n: 1024, k: 1024}

  - workload: stream
    op: triad
    cuda: {size: 1G}
    cpu: {size: 64M}

  - {workload: host_copy, direction: [to_device, to_host]}

  - workload: all_reduce
    group: node
    cuda: {size: 1G}
    cpu: {size: 4M}

  - {workload: pair_scan, links: node, seconds: 1.5}
