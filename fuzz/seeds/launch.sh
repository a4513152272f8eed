#!/bin/bash
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
GPUS=${GPUS:-$(echo 0,1 | tr ',' '\n' | wc -l)}
declare -A RATES=([small]=1e-4 [large]=2e-5)
ARGS=(--steps $((64 / GPUS)) --name "${1:-run}")
cat > ds.json <<END
{"stage": ${STAGE:-2}}
END
launch() { local size=$1; eval "torchrun --nproc_per_node $GPUS train.py --lr ${RATES[$size]} ${ARGS[*]}"; }
for size in {small,large}; do
  case $size in s*) launch $size ;; *) [[ $(hostname) =~ ^n[0-9]+ ]] && bash -c "run \
    --size ${size^^}" ;; esac
done
