#!/bin/bash
torchrun --nproc_per_node 2 train.py \
    --deepspeed zero2.json \
    --per_device_train_batch_size 4 \
    --learning_rate 2e-5 \
    --bf16 true \
    --output_dir out "$@"
