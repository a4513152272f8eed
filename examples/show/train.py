"""Fine-tunes a language model on a file of texts."""

from datasets import load_dataset
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    DataCollatorForLanguageModeling,
    HfArgumentParser,
    Trainer,
    TrainingArguments,
)

(arguments,) = HfArgumentParser(TrainingArguments).parse_args_into_dataclasses()
tokenizer = AutoTokenizer.from_pretrained("model")
texts = load_dataset("text", data_files="texts.txt", split="train")
Trainer(
    AutoModelForCausalLM.from_pretrained("model"),
    arguments,
    data_collator=DataCollatorForLanguageModeling(tokenizer, mlm=False),
    train_dataset=texts.map(lambda row: tokenizer(row["text"], truncation=True)),
).train()
