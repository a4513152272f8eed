srun --export=ALL --kill-on-bad-exit=1 bash -c 'exec accelerate launch --machine_rank="$SLURM_NODEID" "$@"' accelerate \
    --config_file="$folder/accelerate.yaml" --num_machines="$nodes" --num_processes="$((nodes * processes))" \
    --main_process_ip="$address" --main_process_port="$port" \
    --use_deepspeed --deepspeed_config_file="$TRAINCONF_CONFIG" --deepspeed_multinode_launcher=standard "$@"
