#!/bin/bash
#SBATCH --nodes=1
#SBATCH --gpus-per-node=8

torchrun --nproc_per_node 8 -m trl.scripts.sft \
    --model_name_or_path ../models/llama-3-8b \
    --dataset_name trl-lib/Capybara \
    --deepspeed zero2.json \
    --max_length 8192 \
    --attn_implementation flash_attention_2 \
    --per_device_train_batch_size 4 \
    --gradient_accumulation_steps 2 \
    --gradient_checkpointing false \
    --bf16 true \
    --output_dir out
