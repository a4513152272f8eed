#!/bin/bash
# Written by trainconf. Submits the runs that have neither finished nor a job in the queue.
# Its arguments go to sbatch.
set -euo pipefail
folder=/project/jobs
largest=2
options=("$@")
finished=0 waiting=0 submitted=0
mkdir -p "$folder/done" "$folder/logs"
touch "$folder/submitted.txt"

declare -A in_queue=() is_waiting=()
queue=$(squeue --noheader --array --user="$(id -un)" --format=%F_%K)
for task in $queue; do in_queue[$task]=1; done
while read -r task id; do
    if [[ -n $id && -n ${in_queue[$task]:-} ]]; then is_waiting[$id]=1; fi
done <"$folder/submitted.txt"

most=
if [[ $(scontrol show config) =~ MaxArraySize\ *=\ *([0-9]+) ]]; then most=${BASH_REMATCH[1]}; fi
if ((${most:-$largest} < largest)); then
    echo "error: this cluster's MaxArraySize is $most; write the scripts again with that max array size" >&2
    exit 1
fi

# submit SCRIPT ID...: the ids are those of the script's tasks, from task 0.
submit() {
    local script=$1 ids=("${@:2}") tasks=() ranges='' last=-2 task job
    for task in "${!ids[@]}"; do
        if [[ -e $folder/done/${ids[task]} ]]; then
            finished=$((finished + 1))
        elif [[ -n ${is_waiting[${ids[task]}]:-} ]]; then
            waiting=$((waiting + 1))
        else
            tasks+=("$task")
            if ((task == last + 1)); then ranges=${ranges%-"$last"}-$task; else ranges+=,$task; fi
            last=$task
        fi
    done
    if [[ -z $ranges ]]; then return; fi
    job=$(sbatch --parsable --array="${ranges#,}" ${options[@]+"${options[@]}"} "$folder/$script")
    job=${job%%;*}
    for task in "${tasks[@]}"; do echo "${job}_$task ${ids[task]}"; done >>"$folder/submitted.txt"
    submitted=$((submitted + ${#tasks[@]}))
    echo "job $job: tasks ${ranges#,} of $script"
}

submit nodes1x1-0.sbatch \
    1-8444da6dba07c37c99ed0f04ab62666c
submit nodes1x2-0.sbatch \
    1-4c166d57376ad1909be8018e2e1c9420 \
    1-9c38043c2530985449bdb869c40d5b2c
echo "$submitted submitted, $waiting in the queue already, $finished finished"
