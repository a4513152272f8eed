# LLaMA-Factory and ms-swift start their processes from these variables.
export NNODES=$nodes NPROC_PER_NODE=$processes MASTER_ADDR=$address MASTER_PORT=$port
srun --export=ALL --kill-on-bad-exit=1 bash -c 'export NODE_RANK=$SLURM_NODEID && exec -- "$@"' command "$@"
