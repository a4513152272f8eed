# A run can be queued twice, as when a submit is killed before it records its job. Only one task may train it.
mkdir -p "$folder/started"
exec 9>>"$folder/started/$id"
if ! { flock --nonblock --conflict-exit-code 75 9 || (($? != 75)); }; then
    echo "error: another task is training run $id; if none is, delete $folder/started/$id" >&2
    exit 1
fi
if [[ -e $folder/done/$id && (! -s $folder/done/$id || $(<"$folder/done/$id") == "$command") ]]; then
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

