fail() {
    echo "error: $1" >&2
    exit 1
}

options=() rerun=
for option; do
    case $option in
    --rerun) rerun=1 ;;
    --array | --array=* | -a | -a[0-9%]*) fail "the tasks follow from the runs; to limit them, write the jobs with --max-running" ;;
    *) options+=("$option") ;;
    esac
done

# Whoever writes or submits this folder holds this lock. A file system without locks gives another status.
exec 9<"$folder"
flock --wait 120 --conflict-exit-code 75 9 || (($? != 75)) || fail "another process is writing or submitting $folder"
for script in ${arrays[@]+"${arrays[@]}"}; do
    grep -qxF "$stamp" "$folder/$script" ||
        fail "$script was not written together with this submit.sh, so their runs may differ; write the jobs again"
done
mkdir -p "$folder/done" "$folder/logs"
touch "$folder/submitted.txt"

# These variables narrow what squeue lists, which would hide queued runs.
unset "${!SQUEUE_@}"
declare -A in_queue=() is_asked=() is_waiting=() jobs_before=()
while read -r task id; do
    cluster=
    if [[ $task == *@* ]]; then cluster=${task#*@}; fi
    if [[ -z ${is_asked[@$cluster]:-} ]]; then
        is_asked[@$cluster]=1
        queue=$(squeue --noheader --array --all --user="$(id -un)" ${cluster:+"--clusters=$cluster"} --format=%F_%K)
        for listed in $queue; do in_queue[$listed${cluster:+@$cluster}]=1; done
    fi
    if [[ -n $id && -n ${in_queue[$task]:-} ]]; then is_waiting[$id]=1 jobs_before[${task%%_*}]=1; fi
done <"$folder/submitted.txt"
# A run whose id has been corrected may have finished, or be waiting, under the id that it had.
for id in "${!former_id[@]}"; do
    former=${former_id[$id]}
    if [[ -e $folder/done/$former && ! -e $folder/done/$id ]]; then cp "$folder/done/$former" "$folder/done/$id"; fi
    if [[ -n ${is_waiting[$former]:-} ]]; then unset "is_waiting[$former]" && is_waiting[$id]=1; fi
done
previous=$(IFS=: && echo "${!jobs_before[*]}")

limits=$(scontrol show config) || limits=
if [[ $limits =~ MaxArraySize\ *=\ *([0-9]+) ]] && ((BASH_REMATCH[1] < largest)); then
    fail "this cluster's MaxArraySize is ${BASH_REMATCH[1]}; write the scripts again with that max array size"
fi
tasks_per_job=$largest room=$((largest * ${#arrays[@]}))
if [[ $limits =~ max_array_tasks=([1-9][0-9]*) ]]; then tasks_per_job=${BASH_REMATCH[1]}; fi
if [[ -n $max_submitted ]]; then room=$((max_submitted - ${#is_waiting[@]})); fi
# When the cluster holds this many jobs, those that have just ended included, sbatch waits without end.
if [[ $limits =~ MaxJobCount\ *=\ *([0-9]+) ]]; then
    free=$((BASH_REMATCH[1] - 1 - $(squeue --noheader --array --all --states=all --format=%i | wc -l)))
    room=$((free < room ? free : room))
fi

finished=0 changed=0 waiting=0 submitted=0 held_back=0

# submit SCRIPT ID:COMMAND...: the runs of the script's tasks from task 0, each with the digest of its command.
submit() {
    local script=$1 runs=("${@:2}") tasks=() task id ran start
    for task in "${!runs[@]}"; do
        id=${runs[task]%:*} ran=
        if [[ -e $folder/done/$id ]]; then read -r ran <"$folder/done/$id" || true; fi
        if [[ -e $folder/done/$id && (-z $ran || $ran == "${runs[task]#*:}") ]]; then
            finished=$((finished + 1))
        elif [[ -n ${is_waiting[$id]:-} ]]; then
            waiting=$((waiting + 1))
        elif [[ -z $rerun && (-n $ran || -e $folder/other-release/$id) ]]; then
            changed=$((changed + 1))
        elif ((room > 0)); then
            tasks+=("$task") room=$((room - 1))
        else
            held_back=$((held_back + 1))
        fi
    done
    for ((start = 0; start < ${#tasks[@]}; start += tasks_per_job)); do
        submit_job "${tasks[@]:start:tasks_per_job}"
    done
}

# submit_job TASK...: one job, of the script and the runs that `submit` is at.
submit_job() {
    local ranges='' last=-2 task job cluster='' record='' order=()
    for task; do
        if ((task == last + 1)); then ranges=${ranges%-"$last"}-$task; else ranges+=,$task; fi
        last=$task
    done
    ranges=${ranges#,}
    # Slurm limits each array by itself, so the limit holds for all only if they take turns.
    if [[ -n $max_running && -n $previous ]]; then order=("--dependency=afterany:$previous"); fi
    if ((submitted == 0)); then
        order=(${order[@]+"${order[@]}"} ${options[@]+"${options[@]}"})
    else
        order=(${options[@]+"${options[@]}"} ${order[@]+"${order[@]}"})
    fi
    job=$(sbatch --parsable --array="$ranges${max_running:+%$max_running}" ${order[@]+"${order[@]}"} "$folder/$script" 9<&-)
    # With --test-only there is no job.
    if [[ -z $job ]]; then return; fi
    if [[ $job == *\;* ]]; then cluster=@${job#*;} job=${job%%;*}; fi
    for task; do record+="${job}_$task$cluster ${runs[task]%:*}"$'\n'; done
    printf %s "$record" >>"$folder/submitted.txt"
    previous=$job submitted=$((submitted + $#))
    echo "job $job: tasks $ranges of $script"
}

summarise() {
    if ((changed > 0)); then
        echo "warning: $changed not submitted, since they finished under another command or release; --rerun submits them"
    fi
    if ((held_back > 0)); then
        echo "$held_back held back by the limit on submitted tasks; run this again when the queue has room"
    fi
    echo "$submitted submitted, $waiting in the queue already, $finished finished"
}
