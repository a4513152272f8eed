"""Records what older releases of the Trainer and Accelerate do with launches, for the tests to replay."""
