description: links, nodes and switches; for 4 ranks or more, and best on several nodes

cases:
  - {workload: latency, size: "8..2M:x8"}
  - {workload: bandwidth, size: "1K..4M:x8"}
  - {workload: bidirectional, size: "1K..4M:x8"}

  - {workload: pair_scan, samples: 20}
  - {workload: pair_scan, traffic: latency, size: 8, samples: 20}
  - {workload: bisection, samples: 20}

  - {workload: all_reduce, group: [node, rail]}
  - {workload: incast, group: rail}
  - {workload: congestion}
  - {workload: halo}
