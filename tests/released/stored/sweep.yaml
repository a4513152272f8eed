version: 1
base: base.json
deepspeed: 0.18.0
host: deepspeed
params: {data: wiki}
axes:
  zero_optimization.stage: [2, 3]
  zero_optimization.sub_group_size: [1e6, 1e7]
  train_micro_batch_size_per_gpu: [1, 3, 8]
  optimizer.params.lr,scheduler.params.warmup_max_lr: {log_uniform: [1e-5, 1e-3], count: 2, seed: 7}
  gradient_clipping: {uniform: [0.5, 1.5], count: 2, step: 0.25}
  params.dropout: {range: [0, 0.2, 0.1]}
  world_size: [1, 2]
where:
  - accumulation <= 8
ignore: [untested-optimizer]
sample: {count: 24, seed: 3}
budget: {model: model.json, gpu_memory: 1000GiB, seq_len: 128}
