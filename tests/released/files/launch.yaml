distributed_type: DEEPSPEED
num_processes: 2
deepspeed_config:
  deepspeed_config_file: auto.json
