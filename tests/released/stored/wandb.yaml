method: random
run_cap: 3
parameters:
  optimizer.params.lr: {distribution: log_uniform_values, min: 1e-4, max: 1e-2}
  seed: {min: 0, max: 9}
