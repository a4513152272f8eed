lr: 1e-3
out: configs

deepspeed:
  train_batch_size: 16
  train_micro_batch_size_per_gpu: 4
  optimizer:
    type: AdamW
    params:
      lr: ${lr}
      torch_adam: true

axes:
  stage: [1, 2]
  micro_batch: [2, 3]
  world_size: [1, 2]
