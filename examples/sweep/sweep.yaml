version: 1
base: base.json
deepspeed: 0.20.3
axes:
  zero_optimization.stage: [2, 3]
  zero_optimization.stage3_prefetch_bucket_size: [1e7, 5e7]
  train_micro_batch_size_per_gpu: [2, 3, 8]
  optimizer.params.lr: {log_uniform: [1e-4, 1e-1], count: 3}
  params.seed: {range: [2]}
  world_size: [1, 2]
where:
  - accumulation <= 4
