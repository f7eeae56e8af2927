description: latency and bus bandwidth of each collective against size

cases:
  - workload: all_reduce
    cpu: {size: 8..128M}
    cuda: {size: 8..4G}

  - workload: all_gather
    cpu: {size: 1K..128M}
    cuda: {size: 1K..4G}

  - workload: reduce_scatter
    cpu: {size: 1K..128M}
    cuda: {size: 1K..4G}

  - workload: sendrecv
    cpu: {size: 8..128M}
    cuda: {size: 8..4G}

  - workload: broadcast
    cpu: {size: 8..128M}
    cuda: {size: 8..4G}

  - workload: reduce
    cpu: {size: 8..128M}
    cuda: {size: 8..4G}

  - workload: all_to_all
    cpu: {size: 1K..128M}
    cuda: {size: 1K..4G}

  - workload: all_to_allv
    cpu: {size: 1K..128M}
    cuda: {size: 1K..4G}

  - workload: gather
    cpu: {size: 1K..128M}
    cuda: {size: 1K..4G}

  - workload: scatter
    cpu: {size: 1K..128M}
    cuda: {size: 1K..4G}

  - workload: hypercube
    cpu: {size: 1K..128M}
    cuda: {size: 1K..4G}

  - workload: barrier
