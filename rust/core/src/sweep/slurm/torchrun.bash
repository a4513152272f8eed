srun --export=ALL --kill-on-bad-exit=1 bash -c 'exec torchrun --node_rank="$SLURM_NODEID" "$@"' torchrun \
    --nnodes="$nodes" --nproc_per_node="$processes" --master_addr="$address" --master_port="$port" "$@"
