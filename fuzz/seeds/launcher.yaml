---
# above
compute_environment: LOCAL_MACHINE
distributed_type: DEEPSPEED  # beside
deepspeed_config: &shared
  zero_stage: !!int 3
  gradient_cliping: 1e-4
mixed_precision: no
commands:
- {a: 'x', b: [1, "y"]}
- <<: *shared
  text: |
    two
    lines
  empty:
