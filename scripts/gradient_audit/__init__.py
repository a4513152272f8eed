"""Train a small model under each DeepSpeed release and compare it with plain torch."""
