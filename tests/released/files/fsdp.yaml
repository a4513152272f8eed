distributed_type: FSDP
num_processes: 4
mixed_precision: no
fsdp_config:
  fsdp_version: 2
  fsdp_state_dict_type: LOCAL_STATE_DICT
