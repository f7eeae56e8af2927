description: the device's limits by measurement; give the results to another run as --peaks

cases:
  - workload: peak
    impl: all

  - workload: stream
