"""Two steps of the Trainer on a tiny model that any release can build."""

import torch
from transformers import HfArgumentParser, LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments

(args,) = HfArgumentParser(TrainingArguments).parse_args_into_dataclasses()
sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
rows = [{"input_ids": ids, "labels": ids} for ids in torch.randint(8, (16, 4))]
Trainer(model=LlamaForCausalLM(LlamaConfig(vocab_size=8, **sizes)), args=args, train_dataset=rows).train()
