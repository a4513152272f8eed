distributed_type: MULTI_GPU
num_processes: 2
