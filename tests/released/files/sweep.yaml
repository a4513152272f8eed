version: 1
base: ds.json
deepspeed: 0.20.3
world_size: 2
axes:
  train_micro_batch_size_per_gpu: [2, 3]
  zero_optimization.sub_group_size: [100, 200]
  zero_optimization.stage: [2, 3]
