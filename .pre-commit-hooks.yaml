- id: trainconf
  name: trainconf check
  description: Check launch scripts, training recipes, DeepSpeed configs and Accelerate launcher files.
  entry: trainconf check --only-configs
  language: python
  # Scripts have many endings or none, so the command itself picks among the text files.
  types: [text]
  # One run reports a fault once, although several files lead to it.
  require_serial: true
