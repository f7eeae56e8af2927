description: check's level 3, the nodes, every pair of the fabric, and a soak
seconds: 0.5

# Level 2's cases, but for the rounds between nodes; and then the soak.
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

  - {workload: pair_scan, links: rail, rounds: all, samples: 20}

  - workload: all_reduce
    group: [rail, world]
    seconds: 2
    cuda: {size: 1G}
    cpu: {size: 4M}

  # check takes its length from --seconds, and runs it in slices.
  - workload: soak
    seconds: 600
    cuda: {dtype: bf16, m: 8192, n: 8192, k: 8192}
    cpu: {dtype: fp32, m: 1024, n: 1024, k: 1024}
