description: a model's step under each kind of parallelism, and its parts; for 8 GPUs or more
# Batches count for each rank, so the suite fits any multiple of 8. model=... changes the model.

cases:
  - {workload: train_step, scale: weak, batch: 1, shard: full, overlap: [on, off]}
  - {workload: train_step, scale: weak, batch: 1, shard: full, recompute: true}

  - workload: train_step
    scale: weak
    batch: 1
    pipelined: [false, true]
    cpu: {tp: 2}
    cuda: {tp: 8, shard: none}

  - workload: train_step
    scale: weak
    batch: 1
    cp: 2
    cpu: {seq: 256}
    cuda: {seq: 16K}

  - workload: train_step
    scale: weak
    batch: 2
    schedule: [1f1b, interleaved]
    cpu: {pp: 2}
    cuda: {tp: 2, pp: 4, shard: none}

  - {workload: pipeline, schedule: [gpipe, 1f1b, interleaved, breadth_first]}
  - {workload: moe, scale: weak, skew: [0, 1], cpu: {tokens: 512}, cuda: {tokens: 4K}}
  - {workload: inference_step}
