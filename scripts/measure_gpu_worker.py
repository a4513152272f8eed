"""One rank of a run of measure_gpu.py: trains as a row says, and writes what its GPU held to rankN.json."""

import json
import os
import sys
from pathlib import Path
from typing import Any

import torch
import transformers

# The optimizer's states exist from the second step on, and ZeRO stage 3 prefetches from the third.
STEPS = 3


def load(row: dict[str, Any], weights: str) -> Any:
    dtype = torch.bfloat16 if row["precision"].startswith("bf16") else torch.float16
    keywords: dict[str, Any] = {"dtype": dtype, "attn_implementation": row["attention"]}
    if row["method"] == "qlora":
        keywords["quantization_config"] = transformers.BitsAndBytesConfig(
            load_in_4bit=True,
            bnb_4bit_quant_type="nf4",
            bnb_4bit_use_double_quant=True,
            bnb_4bit_compute_dtype=dtype,
            bnb_4bit_quant_storage=dtype if row["strategy"].startswith("fsdp") else torch.uint8,
        )
    model = transformers.AutoModelForCausalLM.from_pretrained(weights, **keywords)
    if row["lora"] is None:
        return model
    import peft

    if row["checkpointing"]:
        model.enable_input_require_grads()
    return peft.get_peft_model(model, peft.LoraConfig(r=row["lora"]["rank"], target_modules="all-linear"))


def train(row: dict[str, Any], weights: str, folder: str) -> dict[str, Any]:
    # Made before the model, so that ZeRO stage 3 shards it as it loads.
    arguments = transformers.TrainingArguments(
        output_dir=folder,
        per_device_train_batch_size=row["micro_batch"],
        gradient_checkpointing=row["checkpointing"],
        bf16=row["precision"].startswith("bf16"),
        fp16=row["precision"].startswith("fp16"),
        optim=row["optimizer"],
        max_steps=STEPS,
        ddp_find_unused_parameters=False,
        save_strategy="no",
        report_to="none",
    )
    model = load(row, weights)
    samples = STEPS * row["micro_batch"] * row["gpus"]
    tokens = torch.randint(model.config.get_text_config().vocab_size, (samples, row["seq_len"]))
    data = [{"input_ids": each, "labels": each} for each in tokens]
    trainer = transformers.Trainer(model=model, args=arguments, train_dataset=data)
    trainer.train()
    free, total = torch.cuda.mem_get_info()
    return {
        "metric": "allocated_peak",
        "bytes": torch.cuda.max_memory_allocated(),
        "reserved_bytes": torch.cuda.max_memory_reserved(),
        "device_bytes": total - free,
        "resident_bytes": torch.cuda.memory_allocated(),
    }


def main(settings: str, weights: str, folder: str) -> None:
    row, result = json.loads(settings), Path(folder, f"rank{os.environ.get('RANK', 0)}.json")
    if row["strategy"] == "single":
        # The Trainer would spread the batch over every GPU that it sees.
        os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    try:
        result.write_text(json.dumps(train(row, weights, folder)))
    except torch.OutOfMemoryError:
        result.write_text(json.dumps({"metric": "oom"}))
        raise
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
