"""Trains a tiny language model to count, with the Trainer's own flags."""

import torch
from transformers import HfArgumentParser, LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments

(arguments,) = HfArgumentParser(TrainingArguments).parse_args_into_dataclasses()
shape = LlamaConfig(
    vocab_size=32, hidden_size=16, intermediate_size=32, num_hidden_layers=1, num_attention_heads=2
)
samples = [{"input_ids": torch.arange(8), "labels": torch.arange(8)}] * 64
Trainer(model=LlamaForCausalLM(shape), args=arguments, train_dataset=samples).train()
