#!/bin/bash
# Written by trainconf. submit.sh submits the tasks that are still to do.
#SBATCH --array=0-0
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=1
#SBATCH --job-name=sweep
#SBATCH --output=/project/jobs/logs/%A_%a.log
set -euo pipefail
folder=/project/jobs
nodes=1 processes=1
cd /project

case $SLURM_ARRAY_TASK_ID in
0) id=1-8444da6dba07c37c99ed0f04ab62666c params='{"seed": 0}'; set -- train.py --deepspeed /project/jobs/configs/1-8444da6dba07c37c99ed0f04ab62666c.json --seed 0 ;;
*) echo "error: this script has no task $SLURM_ARRAY_TASK_ID" >&2; exit 1 ;;
esac

if [[ -e $folder/done/$id ]]; then
    echo "run $id has finished already"
    exit 0
fi
export TRAINCONF_RUN_ID=$id TRAINCONF_CONFIG=$folder/configs/$id.json TRAINCONF_PARAMS=$params

address=127.0.0.1
if ((nodes > 1)); then
    mapfile -t names < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
    [[ $(scontrol show node "${names[0]}") =~ NodeAddr=([^[:space:]]+) ]]
    address=${BASH_REMATCH[1]}
fi
# Jobs that share a node have different ids. The range ends below the ports that Linux hands out itself.
port=$((20000 + SLURM_JOB_ID % 9000))
# Since Slurm 22.05, srun does not take this over from sbatch.
if [[ -n ${SLURM_CPUS_PER_TASK:-} ]]; then export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK; fi

srun --kill-on-bad-exit=1 bash -c 'exec torchrun --node_rank="$SLURM_NODEID" "$@"' torchrun \
    --nnodes="$nodes" --nproc_per_node="$processes" --master_addr="$address" --master_port="$port" "$@"
touch "$folder/done/$id"
