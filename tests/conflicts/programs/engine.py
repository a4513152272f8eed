"""Only imports DeepSpeed, since its old releases cannot train on a CPU."""

import sys

import deepspeed

if "--train" in sys.argv:
    deepspeed.initialize()
