program: train.py
method: random
run_cap: 20
metric: {name: loss, goal: minimize}
parameters:
  optimizer.params.lr: {distribution: log_uniform_values, min: 1e-4, max: 1e-1}
  train_micro_batch_size_per_gpu: {values: [2, 3, 8]}
  seed: {min: 0, max: 9}
