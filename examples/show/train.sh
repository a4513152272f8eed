#!/bin/bash
BATCH=4
torchrun --nproc_per_node "${GPUS:-8}" train.py \
    --deepspeed zero3.json --output_dir out \
    --per_device_train_batch_size $BATCH --gradient_accumulation_steps 2 \
    --bf16 --learning_rate "$LR" --warmup_steps 100
