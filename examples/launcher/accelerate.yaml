distributed_type: DEEPSPEED
num_processes: 4
gpu_ids: [0, 1, 2, 3]
mixed_precision: bf16
deepspeed_config:
  deepspeed_config_file: zero2.json
