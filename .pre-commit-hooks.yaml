- id: trainconf
  name: trainconf check
  description: Check DeepSpeed configs and Accelerate launcher files.
  entry: trainconf check --only-configs
  language: python
  types_or: [json, yaml]
