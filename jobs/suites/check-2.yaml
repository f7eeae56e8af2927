description: check's level 2, the nodes and a sample of the fabric, meant to take under 5 minutes
seconds: 0.5

# Level 1's cases, unchanged so that the results of the two levels compare.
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

  # The seconds are shared among the rounds, of which there are at most 32.
  - {workload: pair_scan, links: rail, samples: 20, seconds: 8}

  - workload: all_reduce
    group: [rail, world]
    seconds: 2
    cuda: {size: 1G}
    cpu: {size: 4M}
