releases: [0.16.9, 0.18.9, 0.20.3]
left_out:
  inference, which a training config does not start: [inference/__init__.py, inference/engine.py, inference/v2/, model_implementations/, module_inject/containers/,
    module_inject/load_checkpoint.py, module_inject/policy.py, module_inject/segment_ki.py, module_inject/utils.py, ops/csrc/module_inject/, ops/csrc/spatial/, ops/csrc/transformer/inference/,
    ops/transformer/inference/, runtime/state_dict_factory.py]
  layers and tools that a script builds itself, and that read no config: [compression/basic_layer.py, compression/compress.py, compression/helper.py, compression/utils.py,
    linear/, models/, moe/routing_replay.py, ops/csrc/deepspeed4science/, ops/csrc/fp_quantizer/, ops/csrc/includes/context.h, ops/csrc/includes/custom_cuda_layers.h,
    ops/csrc/includes/dropout.h, ops/csrc/includes/normalize_layer.h, ops/csrc/transformer/, ops/deepspeed4science/, ops/fp_quantizer/, ops/sparse_attention/, ops/transformer/transformer.py,
    ops/triton_ops/chunked_cross_entropy.py, ops/triton_ops/fused_rms_norm.py, ops/triton_ops/fused_rotary_pos_emb.py, ops/triton_ops/vocab_parallel_ops.py, runtime/activation_checkpointing/attention_stash.py,
    runtime/activation_checkpointing/offload_activations.py, runtime/data_pipeline/data_sampling/data_analyzer.py, runtime/data_pipeline/data_sampling/indexed_dataset.py,
    runtime/domino/, runtime/rollout/, runtime/sequence_parallel/, runtime/zero/tiling.py, sequence/auto_sp.py, sequence/autosp_fusion.py, sequence/fpdt_layer.py,
    sequence/layer.py, utils/bwc.py, utils/init_on_device.py, utils/static_cache.py, utils/tensor_fragment.py]
  programs of their own, and the conversion of checkpoints: [autotuning/autotuner.py, autotuning/scheduler.py, autotuning/tuner/, autotuning/utils.py, checkpoint/,
    compile/profilers/comm_profile.py, elasticity/elastic_agent.py, launcher/, nvme/, utils/numa.py, utils/zero_to_fp32.py]
  finding the device, building kernels, and the kernels of other devices than NVIDIA's: [accelerator/, comm/mori.py, ops/__init__.py, ops/csrc/comm/, ops/csrc/cpu/,
    ops/csrc/xpu/, ops/op_builder/, utils/torch.py]
  tests, and code that nothing calls: [runtime/zero/contiguous_memory_allocator.py, runtime/zero/test.py, sequence/test_autosp.py]
files:
  __init__.py:
  - script: it asks the package for a name that it does not have
    sites: [__getattr__@10f08]
  - model: per-head Muon finds no attention projection in it
    sites: [_report_per_head_tagging@10002, resolve_per_head_muon_after_sharding@15c92]
  - script: the arguments of initialize
    sites: [initialize@7c169, initialize@9e182, initialize@a1397, initialize@9811e, initialize@4d28f]
  - error: incompatible-features
    example: Z.stage=1 TWO sequence_parallel_size=2 compile.passes=[autosp]
    sites: [initialize@224bf]
    proof: ran
  - error: incompatible-features
    example: TWO sequence_parallel_size=2 compile={deepcompile:true,passes:[autosp]}
    sites: [initialize@abec8]
    proof: ran
  - error: parallel-size
    example: Z.stage=1 sequence_parallel_size=2 compile={deepcompile:true,passes:[autosp]}
    sites: [initialize@205b7]
    proof: ran
  - script: it calls init_inference
    sites: [init_inference@dc7c8, init_inference@cd72b]
  autotuning/config.py:
  - error: out-of-range
    example: autotuning.results_dir=''
    sites: [_initialize@09923]
    proof: ran
  - error: out-of-range
    example: autotuning.exps_dir=''
    sites: [_initialize@253e9]
    proof: ran
  comm/comm.py:
  - script: the arguments that it passes to deepspeed.comm
    sites: [P2POp@0c4bf, init_distributed@7638e, init_distributed@3a815]
  - machine: the backend has no symmetric memory
    sites: [enable_symm_mem_for_group@9a7f6, symm_mem_empty@76340, symm_mem_rendezvous@d433c, symm_mem_peer_tensor@6b8fd]
  - machine: MPI and torch disagree on the ranks
    sites: [mpi_discovery@770ba, mpi_discovery@6a05f]
  - internal: the backend has set its flags
    sites: [has_all_reduce_coalesced@72728, has_coalescing_manager@270de]
  - script: it communicates before the process group exists
    sites: [new_group@37af2, has_reduce_scatter_tensor@f8231, reduce_scatter_fn@44693, has_all_gather_into_tensor@518b1, allgather_fn@651f8, has_all_reduce_coalesced@cfa22,
      has_coalescing_manager@fab4f, all_gather_coalesced@85839, get_world_group@761a0, get_world_size@130f3, get_rank@5afa3, get_local_rank@cd25c, get_global_rank@e77e8,
      get_backend@87f76, get_all_ranks_from_group@eabf4, initialize_mesh_device@50eeb, enable_symm_mem_for_group@39e0f, symm_mem_empty@019f0, symm_mem_rendezvous@d08bf]
  comm/torch.py:
  - internal: as many outputs as inputs
    sites: [all_gather_coalesced@dfb52]
  - machine: the release of torch
    sites: [_new_process_group_helper@3d74a, all_reduce_coalesced@bfe7b, init_device_mesh@9ed78, enable_symm_mem_for_group@d87f7, symm_mem_empty@ba054, symm_mem_empty@687ef]
  compile/backend.py:
  - script: the schedule that it passes to engine.compile
    sites: [init_schedule@9ee89, init_schedule@e55b0, init_schedule@f57b3]
  - script: the backend that it passes to engine.compile
    sites: [backend_fn@7f423]
  - internal: the traced graph matches what was recorded for it
    sites: [get_graph_order@f8e8d, evaluate_symint_from_shape_env@8ace9, _get_fw_real_inputs@948b6, backend_fn@65b36, make_fw_graph@0deb7]
  compile/custom_ops/all_to_all.py:
  - model: its heads do not divide over the sequence-parallel ranks
    sites: [all_to_all@48e0e]
  - internal: the mesh is registered before it is read
    sites: [all_to_all@3727a, aggregate_loss@bd427, all_gather_sequence@e07ac, reduce_scatter_sequence@464c2]
  compile/custom_ops/sp_compat.py:
  - machine: the release of torch
    sites: [_check_autosp_compatibility@daa8a]
  - machine: the release of Transformers
    sites: [_check_autosp_compatibility@db197]
  compile/custom_ops/sp_dp_registry.py:
  - earlier: initialize refuses a sequence_parallel_size that does not divide the world
    sites: [extract_mesh_size@a3340, populate_registry@c0a6a, populate_registry@5f41e]
  - internal: the mesh is registered before it is read
    sites: [sp_size@f784f, dp_size@8e3e3]
  - script: it builds a second engine with another mesh
    sites: [populate_registry@a4cf2]
  compile/custom_ops/tp_collectives.py:
  - internal: each shard has the width that was recorded for it
    sites: [gather_from_tp_region@ec4b2, gather_from_tp_region@6681e]
  compile/fx.py:
  - internal: a graph has an output
    sites: [get_output_node@1e09b]
  compile/graph_param.py:
  - internal: the backward graph is registered before it is read
    sites: [get_grad_name@d7ab7]
  compile/inductor.py:
  - internal: Inductor hands over the kinds of value that it always does
    sites: [wrapped_compiler@d95d3, add_to_never_reuse@d61d6]
  compile/init_tp.py:
  - machine: the release of torch
    sites: [_check_autotp_compatibility@c3753]
  - model: its experts run in a way that torch cannot trace
    sites: [_check_broken_transformers_moe@13f04]
  compile/init_z1.py:
  - script: the schedule that it passes to engine.compile
    sites: [init_z1@55b95]
  compile/init_z1_and_2.py:
  - script: the schedule that it passes to engine.compile
    sites: [init_z1_and_2@aa72f]
  compile/init_z3.py:
  - error: deepcompile
    example: COMPILE Z.stage=3 OFFLOAD compile.offload_opt_states=true
    sites: [init_z3@76b55]
    proof: ran
  - error: deepcompile
    example: COMPILE Z.stage=3 compile={offload_activation:true,offload_parameters:true}
    sites: [init_z3@353e5]
    proof: ran
  - error: deepcompile
    example: COMPILE Z.stage=3 compile={offload_opt_states:true,offload_parameters:true}
    sites: [init_z3@aa48b]
    proof: ran
  compile/input_storage.py:
  - internal: the inputs are stored before they are read
    sites: [get@1ab82]
  compile/list_schedule.py:
  - internal: every node of the graph can be scheduled
    sites: [fast_free_schedule@d7d29, fast_free_schedule@ee283, fast_free_schedule@b736e, fast_free_schedule@b02f8]
  compile/partitioner.py:
  - internal: the traced graph matches what was recorded for it
    sites: [partition_recompute_ds_params@fc89e]
  compile/passes/contract.py:
  - script: the schedule that it passes to engine.compile
    sites: [_resolve_pass_name@a76f4, validate_schedule@49051, validate_schedule@dc11c]
  compile/passes/offload_adam_states.py:
  - internal: the graph and the optimizer hold what an earlier pass put there
    sites: [_offload_opt_launch_impl@3a48c, _find_graph_anchor@60ad9, run_offload_task@3ca85]
  compile/passes/offload_parameters.py:
  - internal: the node is one that gathers a parameter
    sites: [get_ds_id@abd25]
  compile/passes/prefetch.py:
  - internal: an earlier pass has measured the graph, and each gather is placed once
    sites: [get_ds_id@abd25, schedule_prefetch@32764, schedule_prefetch@3c669, schedule_prefetch@d7c45, schedule_prefetch@7d534, schedule_prefetch@72272, schedule_prefetch@850a2]
  compile/passes/selective_gather.py:
  - internal: an earlier pass has measured the graph
    sites: [selective_gather@f2999, selective_gather@b4310, selective_gather@d452e, selective_gather@77059]
  compile/passes/sp_compile.py:
  - script: the inputs that it marks for AutoSP
    sites: [prepare_autosp_inputs@335d8, prepare_autosp_inputs@8a867, prepare_autosp_inputs@01168, prepare_autosp_inputs@9179b, prepare_autosp_inputs@ea7c4, prepare_autosp_inputs@8b39c]
  - model: the graph of its attention and its loss
    sites: [pass_shard_seq_dim@58923, _get_seq_slice@36d72, _get_seq_slice@62b5c, _get_seq_slice@cf642, _get_seq_slice@74452, _get_seq_slice@8d994, _find_seq_dim@99fe6,
      _undo_logits_seq_slices@415b6, _undo_logits_seq_slices@b6406, _undo_logits_seq_slices@720e0, _undo_logits_seq_slices@c1f70, _undo_logits_seq_slices@a0d50, _localize_cross_entropy_target@4e9e4,
      _check_label_consumers@5815d, _check_label_consumers@7c9fe, _check_label_consumers@c4253, pass_shard_label_ids@ca4ca, pass_shard_label_ids@61c1a, pass_shard_label_ids@ce760,
      gather_attn_mask_queries@2929f, gather_attn_mask_queries@f6c4b, pass_insert_attention_all_to_all@e855a, pass_insert_attention_all_to_all@4b944, pass_insert_attention_all_to_all@e1d6c]
  - earlier: the sizes of the mesh have been checked against the world
    sites: [apply_autosp@e3921]
  compile/passes/tp_compile.py:
  - error: deepcompile
    example: TP COMPILE compile.passes=[autotp] TP.tp_overlap_comm=true
    sites: [defer_collectives_to_compiler@6bf1d]
    proof: ran
  - model: it has layers that the pass cannot rewrite
    sites: [defer_collectives_to_compiler@89d0b, pass_insert_tp_collectives@35255]
  compile/passes/zero1_compile.py:
  - internal: the traced graph matches what was recorded for it
    sites: [add_z1_reduce_bw@eac8b]
  compile/passes/zero3_compile.py:
  - model: its ranks trace different graphs
    sites: [_validate_final_schedule_fingerprint@5d9fe]
  - internal: the traced graph matches what was recorded for it
    sites: [_collective_schedule_projection@543e6, add_z3_gather_release_bw@04f98]
  compile/passes/zero_1_and_2_compile.py:
  - internal: the traced graph matches what was recorded for it
    sites: [add_z1_reduce_bw@eac8b]
  compile/patch_compiled_func.py:
  - machine: the release of torch
    sites: [wrapped_backward_impl@357f9, wrapped_backward_prologue@6f8f8]
  compile/profilers/graph_profile.py:
  - internal: it passes another failure on
    sites: [_abort_if_any_rank_failed@46a9c, _abort_if_any_rank_failed@8c732, _abort_if_any_rank_failed@7bdf8]
  - internal: the profiler gets real tensors and a process group
    sites: [ProfilingInterpreter@2bc03, ProfilingInterpreter@de2fa, run@2e4d4, run_node@de8df, run_node@66078, run_node@0d5a1, run_node@20895, run@bc419]
  compile/util.py:
  - script: it has not marked its inputs for AutoSP
    sites: [get_input_id_node@911de, get_label_id_node@58ea3, shard_tensor_node@617cc, shard_tensor_node@1a08c, shard_tensor_node@71a49]
  - model: the dtypes in its graph
    sites: [dtype_to_elem_size@58250, tensor_meta_size@48037]
  - internal: an earlier pass has measured the graph
    sites: [count_inflight_values@b8155, pad_tensors@2ac75]
  compression/config.py:
  - error: compression
    example: CT.weight_quantization.shared_parameters.enabled=true
    sites: [get_weight_quantization@3b7d3]
    proof: ran
  - error: compression
    example: CT.weight_quantization={different_groups:{},shared_parameters:{quantization_type:x}}
    sites: [get_weight_quantization_shared_parameters@b059e]
    proof: ran
  - error: compression
    example: CT.weight_quantization={different_groups:{},shared_parameters:{rounding:x}}
    sites: [get_weight_quantization_shared_parameters@ccaf5]
    proof: ran
  - error: compression
    example: CT.weight_quantization.different_groups.all.params.target_bits=8
    sites: [get_params@93721]
    proof: ran
  - error: compression
    example: CT.weight_quantization.different_groups.all.params.start_bits=8
    sites: [get_params@66502]
    proof: ran
  - error: compression
    example: CT.activation_quantization.shared_parameters.enabled=true
    sites: [get_activation_quantization@ce274]
    proof: ran
  - error: compression
    example: CT.activation_quantization={different_groups:{},shared_parameters:{quantization_type:x}}
    sites: [get_activation_quantization_shared_parameters@c196d]
    proof: ran
  - error: compression
    example: CT.activation_quantization={different_groups:{},shared_parameters:{range_calibration:x}}
    sites: [get_activation_quantization_shared_parameters@adf58]
    proof: ran
  - error: compression
    example: CT.activation_quantization.different_groups.all.params={}
    sites: [get_params@19b76]
    proof: ran
  - error: compression
    example: CT.sparse_pruning.shared_parameters.enabled=true
    sites: [get_sparse_pruning@a968d]
    proof: ran
  - error: compression
    example: CT.sparse_pruning={different_groups:{},shared_parameters:{method:x}}
    sites: [get_sparse_pruning_shared_parameters@53148]
    proof: ran
  - error: compression
    example: CT.sparse_pruning={different_groups:{},shared_parameters:{method:snip_momentum,dense_ratio:1}}
    sites: [get_sparse_pruning_shared_parameters@2358f]
    proof: ran
  - error: compression
    example: CT.sparse_pruning={different_groups:{},shared_parameters:{method:snip_momentum,schedule_offset_end:9}}
    sites: [get_sparse_pruning_shared_parameters@6d6bb]
    proof: ran
  - error: compression
    example: CT.sparse_pruning.different_groups.all.params={}
    sites: [get_params@1bf29]
    proof: ran
  - error: compression
    example: CT.row_pruning.shared_parameters.enabled=true
    sites: [get_row_pruning@5b0be]
    proof: ran
  - error: compression
    example: CT.row_pruning={different_groups:{},shared_parameters:{method:x}}
    sites: [get_row_pruning_shared_parameters@f0b52]
    proof: ran
  - error: compression
    example: CT.row_pruning.different_groups.all.params={}
    sites: [get_params@1c193]
    proof: ran
  - error: compression
    example: CT.head_pruning.shared_parameters={enabled:true,num_heads:2}
    sites: [get_head_pruning@e8ab8]
    proof: ran
  - error: compression
    example: CT.head_pruning={different_groups:{},shared_parameters:{method:x}}
    sites: [get_head_pruning_shared_parameters@617dd]
    proof: ran
  - error: compression
    example: CT.head_pruning={different_groups:{},shared_parameters:{enabled:true}}
    sites: [get_head_pruning_shared_parameters@2fad0]
    proof: ran
  - error: compression
    example: CT.head_pruning.different_groups.all.params={}
    sites: [get_params@ae50e]
    proof: ran
  - error: compression
    example: CT.channel_pruning.shared_parameters.enabled=true
    sites: [get_channel_pruning@c87ae]
    proof: ran
  - error: compression
    example: CT.channel_pruning={different_groups:{},shared_parameters:{method:x}}
    sites: [get_channel_pruning_shared_parameters@70f7a]
    proof: ran
  - error: compression
    example: CT.channel_pruning.different_groups.all.params={}
    sites: [get_params@c8ee2]
    proof: ran
  elasticity/config.py:
  - error: elasticity
    example: ELASTIC ~elasticity.max_train_batch_size
    sites: [ElasticityConfig@7a786]
    proof: ran
  - error: elasticity
    example: ELASTIC ~elasticity.micro_batch_sizes
    sites: [ElasticityConfig@e7881]
    proof: ran
  - error: elasticity
    example: ELASTIC elasticity.micro_batch_sizes=2
    sites: [ElasticityConfig@d9a1f]
    proof: ran
  - error: elasticity
    example: ELASTIC elasticity.micro_batch_sizes=[1.5]
    sites: [ElasticityConfig@8c453]
    proof: ran
  - error: elasticity
    example: ELASTIC elasticity.micro_batch_sizes=[0]
    sites: [ElasticityConfig@75711]
    proof: ran
  - error: elasticity
    example: ELASTIC elasticity.min_gpus=0
    sites: [ElasticityConfig@35cf1]
    proof: ran
  - error: elasticity
    example: ELASTIC elasticity={min_gpus:4,max_gpus:2}
    sites: [ElasticityConfig@13ace]
    proof: ran
  - error: elasticity
    example: ELASTIC elasticity.model_parallel_size=0
    sites: [ElasticityConfig@8aa10]
    proof: ran
  - error: elasticity
    example: ELASTIC elasticity.num_gpus_per_node=0
    sites: [ElasticityConfig@a1cd7]
    proof: ran
  - error: elasticity
    example: ELASTIC elasticity.min_time=-1
    sites: [ElasticityConfig@6cfdd]
    proof: ran
  elasticity/elasticity.py:
  - error: elasticity
    example: ELASTIC elasticity.micro_batch_sizes=[16]
    sites: [_get_compatible_gpus_v01@84e6e]
    proof: ran
  - error: elasticity
    example: ELASTIC elasticity.model_parallel_size=2
    sites: [_get_compatible_gpus_v02@e0582]
    proof: ran
  - script: it calls compute_elastic_config itself
    sites: [_compatible_ds_version_check@b67ba, compute_elastic_config@86401, compute_elastic_config@89f09, compute_elastic_config@0bd1c, compute_elastic_config@2ccb9,
      compute_elastic_config@a147f, compute_elastic_config@2097b]
  - machine: the scheduler's variable holds another elasticity section
    sites: [ensure_immutable_elastic_config@46000, ensure_immutable_elastic_config@a031d, ensure_immutable_elastic_config@64ca2]
  - error: elasticity
    example: ELASTIC elasticity={version:0.1,model_parallel_size:2}
    sites: [compute_elastic_config@682d4]
    proof: ran
  - error: elasticity
    example: ELASTIC elasticity.version=0.3
    sites: [compute_elastic_config@0afc3]
    proof: ran
  - error: elasticity
    example: ELASTIC elasticity.version=0.15
    sites: [compute_elastic_config@941a8]
    proof: ran
  - error: elasticity
    example: ELASTIC elasticity={version:0.1,min_gpus:2}
    sites: [compute_elastic_config@d168c]
    proof: ran
  - internal: a valid world size has a micro batch
    sites: [compute_elastic_config@6e81f]
  inference/config.py:
  - script: it configures inference
    sites: [from_str@c4105, validate_dtype@8d95d, has_triton@ec7ed]
  inference/quantization/layers.py:
  - model: the options of an embedding that the script quantizes
    sites: [QuantizedEmbedding@cbfdd, QuantizedEmbedding@ff0fa, QuantizedEmbedding@73956, QuantizedEmbedding@f6125]
  inference/quantization/quantization.py:
  - script: it quantizes a model for inference
    sites: [_init_group_wise_weight_quantization@3d20b, _init_group_wise_weight_quantization@56e40, _init_group_wise_weight_quantization@6faee]
  inference/quantization/utils.py:
  - warning: compression
    example: Z.stage=3 weight_quantization.quantized_initialization={num_bits:2,symmetric:false,group_dim:1,group_size:8}
    sites: [Quantizer@c6073]
    proof: read
  - warning: compression
    example: Z.stage=3 weight_quantization.quantized_initialization={num_bits:8,symmetric:true,group_dim:1,group_size:8}
    sites: [Quantizer@69fad]
    proof: read
  - earlier: the quantizer refuses the same settings when it is built
    sites: [quantize@4a66e, DeQuantizer@6f596, DeQuantizer@a332a, dequantize@8c538]
  - model: the shapes of its weights
    sites: [quantize@0f31b, _compress_uint8_to_uint4@a1964]
  - internal: a weight is quantized once, to bytes
    sites: [_dequantize_int8@06a1d, _quantize_param@1419b]
  io/base_io_buffer.py:
  - warning: swap-buffers
    example: checkpoint.writer={io_buffer_size:1000,io_buffer_double:false} checkpoint.writer.data_parallel=replica run={stand_ins:[nvme,launcher],calls:[save]}
    sites: [Base_IO_Buffer@26878]
    proof: ran
  - machine: a write fails
    sites: [_drain@39111, _drain@16c2a]
  - internal: offsets stay within the buffer
    sites: [_drain@b21e2, _drain@eb16c, fill_buffer@5afa8, fill_buffer@dbeb1]
  io/double_io_buffer.py:
  - warning: swap-buffers
    example: checkpoint.writer.io_buffer_size=1536 checkpoint.writer.data_parallel=replica run={stand_ins:[nvme,launcher],calls:[save]}
    sites: [Double_IO_Buffer@32a8a]
    proof: ran
  - machine: a write fails
    sites: [_wait_for_drain@2cec5]
  - internal: one half drains at a time
    sites: [drain@dfe68, _validate_buffer_index@6ea48]
  io/fast_file_writer.py:
  - earlier: the number of writers comes from the ranks
    sites: [split_index_list@58619]
  - internal: offsets and byte counts add up
    sites: [write@3bce2, write@8785d, save_torch_storage_object_list@241c3, __del__@b55f1, __del__@a2ede, __del__@e4554, _partition_byte_tensors@cf248, _partition_byte_tensors@68541,
      _partition_byte_tensors@79a04, _partition_byte_tensors@fdf6a]
  module_inject/auto_ep.py:
  - warning: wrong-type
    example: EP EP.route_scale=x
    sites: [_as_finite_float@c8d93, _as_finite_float@6469c]
    proof: ran
  - model: how its experts, router and activation are built
    sites: [_raise_if_duplicate_moe_specs@b8e25, _resolve_e_score_correction_bias_path@c644a, _resolve_expert_activation@5fd7e, _resolve_expert_activation@56987,
      _resolve_expert_activation@74e6c, _infer_hidden_and_ffn_size@236d9, _infer_hidden_and_ffn_size@80c06, _infer_hidden_and_ffn_size@1028c, ep_parser@a0fc5, ep_parser@eef6c,
      ep_parser@7a118, ep_parser@5d266, ep_parser@b27b4, ep_parser@674c6, _raise_no_moe_layers_detected@a23be]
  module_inject/auto_ep_comm.py:
  - error: expert-parallel
    example: DEEPEP ~bf16 FP16
    sites: [assert_dtype_supported@e040c]
    proof: ran
  - machine: DeepEP is not installed
    sites: [_import_deep_ep@ff5d5]
  - model: it routes otherwise when a checkpointed layer runs again
    sites: [replay_dispatch@f6499, forward_handle@f5161]
  module_inject/auto_ep_config.py:
  - error: wrong-type
    example: EP1 EP.validate_folding_routing=1
    sites: [validate_autoep_config@a4f9f]
    proof: ran
  - error: wrong-type
    example: EP1 EP.async_split_plan=1
    sites: [validate_autoep_config@984fe]
    proof: ran
  - error: expert-parallel
    example: TP EP EP.async_split_plan=true
    sites: [validate_autoep_config@3e5fc]
    proof: ran
  - error: invalid-choice
    example: EP1 EP.combine_impl=fused_weighted_sum EP.expert_tensor_parallel_size=2
    sites: [validate_autoep_config@aa7ed]
    proof: ran
  - error: expert-parallel
    example: DEEPEP EP.combine_impl=fused_weighted_sum
    sites: [validate_autoep_config@0ae53]
    proof: ran
  - error: invalid-choice
    example: EP1 EP.preset_model=mistral
    sites: [validate_autoep_config@01c54]
    proof: ran
  - error: invalid-choice
    example: EP1 EP.score_apply=before
    sites: [validate_autoep_config@82b27]
    proof: ran
  - error: invalid-choice
    example: EP1 EP.combine_impl=sum
    sites: [validate_autoep_config@01376]
    proof: ran
  - error: invalid-choice
    example: EP1 EP.row_weighting_impl=lazy
    sites: [validate_autoep_config@e9086]
    proof: ran
  - error: invalid-choice
    example: EP1 EP.gate_up_impl=joint
    sites: [validate_autoep_config@f2bde]
    proof: ran
  - error: expert-parallel
    example: EP1 EP.gate_up_impl=fused EP.use_grouped_mm=false
    sites: [validate_autoep_config@d16fd]
    proof: ran
  - error: invalid-choice
    example: EP1 EP.comm_backend=nccl
    sites: [validate_autoep_config@ee853]
    proof: ran
  - error: wrong-type
    example: EP1 EP.overlap_weight_grad=1
    sites: [validate_autoep_config@67a45]
    proof: ran
  - error: expert-parallel
    example: EP1 EP.overlap_weight_grad=true
    sites: [validate_autoep_config@3b613]
    proof: ran
  - error: expert-parallel
    example: DEEPEP EP.overlap_weight_grad=true EP.use_grouped_mm=false
    sites: [validate_autoep_config@c8e3f]
    proof: ran
  - error: expert-parallel
    example: DEEPEP EP.overlap_weight_grad=true Z.stage=3
    sites: [validate_autoep_config@39b22]
    proof: ran
  - machine: the release of torch
    sites: [validate_autoep_config@d7838, validate_autoep_config@6c492]
  - error: out-of-range
    example: EP1 EP.deferred_dw_flush_period=0
    sites: [validate_autoep_config@7db27]
    proof: ran
  - error: out-of-range
    example: EP1 EP.deferred_dw_rows_per_expert=-1
    sites: [validate_autoep_config@be819]
    proof: ran
  - error: expert-parallel
    example: DEEPEP EP.deferred_dw_flush_period=2 EP.row_weighting_impl=activation
    sites: [validate_autoep_config@526ff]
    proof: ran
  - error: expert-parallel
    example: EP1 EP.deferred_dw_flush_period=2 EP.use_grouped_mm=false
    sites: [validate_autoep_config@eb4d2]
    proof: ran
  - error: expert-parallel
    example: DEEPEP EP.deferred_dw_flush_period=2 EP.overlap_weight_grad=true
    sites: [validate_autoep_config@71a6d]
    proof: ran
  - error: expert-parallel
    example: TP EP EP.deferred_dw_flush_period=2 EP.use_grouped_mm=true
    sites: [validate_autoep_config@9e827]
    proof: ran
  - error: expert-parallel
    example: EP1 EP.deferred_dw_rows_per_expert=8
    sites: [validate_autoep_config@c8e18]
    proof: ran
  - error: expert-parallel
    example: EP1 EP.row_weighting_impl=fused
    sites: [validate_autoep_config@bfed0]
    proof: ran
  - error: expert-parallel
    example: EP1 EP.row_weighting_impl=fused EP.comm_backend=deepep EP.comm_max_tokens_per_rank=8
    sites: [validate_autoep_config@e6ae8]
    proof: ran
  - error: out-of-range
    example: EP1 EP.comm_num_sm=0
    sites: [validate_autoep_config@ecb3b]
    proof: ran
  - error: out-of-range
    example: EP1 EP.comm_qp_margin=-1
    sites: [validate_autoep_config@9ca66]
    proof: ran
  - error: out-of-range
    example: EP1 EP.comm_max_tokens_per_rank=-1
    sites: [validate_autoep_config@f6667]
    proof: ran
  - error: expert-parallel
    example: EP1 EP.comm_backend=deepep
    sites: [validate_autoep_config@1914b]
    proof: ran
  - error: wrong-type
    example: EP1 EP.skip_recompute_combine=1
    sites: [validate_autoep_config@e7953]
    proof: ran
  - error: expert-parallel
    example: EP1 EP.skip_recompute_combine=true
    sites: [validate_autoep_config@2c9fe]
    proof: ran
  - error: expert-parallel
    example: DEEPEP EP.skip_recompute_combine=true EP.moe_layer_pattern=mlp
    sites: [validate_autoep_config@42e40]
    proof: ran
  - error: invalid-choice
    example: EP1 EP.score_func=tanh
    sites: [validate_autoep_config@dc733]
    proof: ran
  - error: invalid-choice
    example: EP1 EP.expert_activation=gelu
    sites: [validate_autoep_config@5f2ae]
    proof: ran
  - error: out-of-range
    example: EP1 EP.num_limited_groups=0
    sites: [validate_autoep_config@d3e70]
    proof: ran
  - error: out-of-range
    example: EP1 EP.num_expert_groups=0
    sites: [validate_autoep_config@cced3]
    proof: ran
  - error: expert-parallel
    example: EP1 EP.num_expert_groups=2 EP.num_limited_groups=4
    sites: [validate_autoep_config@aa59b]
    proof: ran
  - error: expert-parallel
    example: EP1 EP.expert_w1=1
    sites: [_validate_attr_name@18aa4]
    proof: ran
  - error: expert-parallel
    example: EP1 EP.router_pattern=mlp.gate
    sites: [_validate_attr_name@f2033]
    proof: ran
  - error: wrong-type
    example: EP1 EP.has_shared_experts=1
    sites: [validate_autoep_config@ad6a5]
    proof: ran
  - error: wrong-type
    example: EP1 EP.routed_scaling_factor=x
    sites: [validate_autoep_config@63d61]
    proof: ran
  - error: expert-parallel
    example: EP EP.combine_impl=fused_weighted_sum EP.score_apply=pre
    sites: [validate_autoep_post_detection@f119a]
    proof: ran
  - model: its number of experts, and the groups that its own config gives
    sites: [validate_autoep_post_detection@ab6d1, validate_autoep_post_detection@14e32, validate_autoep_post_detection@14f37, validate_autoep_post_detection@78627,
      validate_autoep_post_detection@b628c, validate_autoep_post_detection@33d35, validate_autoep_post_detection@38713, validate_autoep_post_detection@baff5, validate_autoep_post_detection@b2c86]
  module_inject/auto_ep_folding.py:
  - error: out-of-range
    example: EP1 EP.autoep_size=0
    sites: [_require_positive@f56d1]
    proof: ran
  - script: the mpu that it passes
    sites: [build_folding_spec@3c456, validate_folding_global@6f843, validate_folding_global@13db0, validate_folding_global@0f4a6]
  - error: parallel-size
    example: EP1 TP.autotp_size=2
    sites: [build_folding_spec@9486c]
    proof: ran
  - error: parallel-size
    example: EP1 EP.autoep_size=2
    sites: [build_folding_spec@7a9fa]
    proof: ran
  - error: expert-parallel
    example: TP EP compile.deepcompile=true
    sites: [validate_folding_global@849f7]
    proof: ran
  - earlier: the engine refuses AutoTP on a sequence-parallel mesh
    sites: [validate_folding_global@37092]
  - error: invalid-choice
    example: EP1 TWO EP.expert_tensor_parallel_size=2
    sites: [validate_folding_global@32ed6]
    proof: ran
  - error: expert-parallel
    example: EP1 EP.preset_model=mixtral TP.preset_model=llama
    sites: [validate_folding_global@f5d1a]
    proof: ran
  - error: expert-parallel
    example: TP EP1
    sites: [validate_folding_global@cc498]
    proof: ran
  - error: expert-parallel
    example: TP EP use_data_before_expert_parallelism=true
    sites: [validate_folding_global@0e934]
    proof: ran
  - error: expert-parallel
    example: TP EP Z.stage=3 Z.offload_param.device=cpu
    sites: [validate_folding_global@03a46]
    proof: ran
  - error: expert-parallel
    example: TP EP OFFLOAD
    sites: [validate_folding_global@abb11]
    proof: ran
  - script: it has built other expert groups before
    sites: [assert_group_matches_spec@f7521, assert_group_matches_spec@ade8f]
  module_inject/auto_ep_layer.py:
  - model: its family, and the biases of its router
    sites: [AutoEPMoELayer@7367c, AutoEPMoELayer@98172]
  - error: expert-parallel
    example: DEEPEP EP.row_weighting_impl=activation EP.score_apply=pre
    sites: [AutoEPMoELayer@d9282]
    proof: ran
  - earlier: the section's own checks refuse the same settings
    sites: [AutoEPMoELayer@9bc97, AutoEPMoELayer@6448e, expert_storage_affine_maps@85f7a, _forward@e7199]
  - machine: the device, and whether it prefers Triton's grouped products
    sites: [_start_async_split_plan_from_expert_counts@d67b0, AutoEPMoELayer@e6d8e, AutoEPMoELayer@cafd4]
  - error: expert-parallel
    example: TP DEEPEP
    sites: [set_deepspeed_parallelism@731fa]
    proof: ran
  - script: how it checkpoints the layer's activations
    sites: [_assert_recompute_skip_contract@5b74f]
  - data: a rank has more tokens than comm_max_tokens_per_rank
    sites: [_deepep_route@bf8d1]
  - model: the shapes of its weights
    sites: [_copy_parameter_data@02251]
  - internal: it passes another failure on
    sites: [forward@ccbfa]
  - internal: the experts lie where the layer has recorded them
    sites: [permute_by_local_expert@04ce1, _start_async_split_plan@77e7b, _wait_async_split_plan@75dc1, _live_expert_placement@e615a, _live_expert_affine_map@bdd53,
      _live_expert_affine_map@848b5, _expert_storage_group@f9a37, _expert_storage_group@4093a, expert_storage_affine_maps@167a1, expert_storage_affine_maps@9cb6a,
      _deepep_route@d10f8]
  module_inject/auto_ep_presets/base.py:
  - error: invalid-choice
    example: EP.load_balance_coeff=0.01
    sites: [_raise_unsupported_load_balance_coeff@a9d43]
    proof: ran
  - model: its model_type is not that of the preset
    sites: [_validate_hf_model_type@bfdc5]
  - machine: the release of Transformers
    sites: [_validate_transformers_version@a0bd8, _validate_transformers_version@fb9a0, _validate_transformers_version@04a93]
  module_inject/auto_ep_presets/registry.py:
  - earlier: the section's own checks refuse an unknown preset
    sites: [get_preset@883c8]
  - internal: each preset has its adapter
    sites: [_validate_registered_preset_adapters@c1776, get_preset_adapter@87080]
  module_inject/auto_tp.py:
  - internal: AutoTP's own tables and replacements
    sites: [module@47b77, module@df2d3, _replace_vocab_parallel_lm_head@df979, _replace_module@ee188, _replace_module@778e1]
  - warning: tensor-parallel
    example: TP TP.partition_config.layer_specs=[{patterns:['.*q_proj.*'],shape:[2,-1],gather_output:true}]
    sites: [_create_column_parallel_layer@42fa0]
    proof: ran
  - model: its layers, their sizes, and which of them the patterns match
    sites: [merge_assert@7e1c9, copy@c5bd6, AutoTP@afc3b, supported@e66c0, tp_parser@da604, tp_parser@dd4b9, _validate_replicated_kv_tp_width@3197f, _replace_with_config@a42f3,
      _create_row_parallel_layer@044bb, _validate_row_parallel_head_ties@9fdad, _validate_vocab_parallel_layer@e1425, _resolve_vocab_parallel_lm_head@e942a, _resolve_vocab_parallel_lm_head@2c6f2,
      _replace_untied_input_embedding@8b76c, _replace_untied_input_embedding@59d8c, _replace_untied_input_embedding@426a7, _replace_untied_input_embedding@e58ab]
  module_inject/auto_tp_model_utils.py:
  - model: its heads, and its ALiBi functions
    sites: [_head_shard@93f1e, get_alibi_mask@a0071]
  module_inject/autotp_config.py:
  - error: tensor-parallel
    example: TP TP.partition_config.layer_specs=[{shape:2}]
    sites: [_validate_shape_format@4b744]
    proof: ran
  - error: tensor-parallel
    example: TP TP.partition_config.layer_specs=[{shape:[2],partition_dim:1}]
    sites: [_validate_shape_format@a3328]
    proof: ran
  - error: tensor-parallel
    example: TP TP.partition_config.layer_specs=[{shape:[2,[1,1]]}]
    sites: [_validate_shape_format@6e09a]
    proof: ran
  - earlier: a second list would not be at partition_dim
    sites: [_validate_shape_format@0ca5e]
  - error: tensor-parallel
    example: TP TP.partition_config.layer_specs=[{shape:[[],2]}]
    sites: [_validate_shape_format@8d7ca]
    proof: ran
  - error: tensor-parallel
    example: TP TP.partition_config.layer_specs=[{shape:[[[1]],2]}]
    sites: [_validate_shape_format@ef8c3]
    proof: ran
  - error: tensor-parallel
    example: TP TP.partition_config.layer_specs=[{shape:[[0,1],2]}]
    sites: [_validate_shape_format@9babe]
    proof: ran
  - error: tensor-parallel
    example: TP TP.partition_config.layer_specs=[{shape:[0,2]}]
    sites: [_validate_shape_format@a1ced]
    proof: ran
  - error: tensor-parallel
    example: TP TP.partition_config.layer_specs=[{shape:[x,2]}]
    sites: [_validate_shape_format@6e416]
    proof: ran
  module_inject/fusedqkv_utils.py:
  - model: the heads and the layout of its fused attention weights
    sites: [replicated_kv_group_count@7db84, set_fused_qkv_shard_state@0660d, _codegen_type_transpose@3fd42, _bigcode_type_transpose@0d1c2, _transpose_fused_qkvw@86e0a,
      shard_value_with_share_qk@99d33, shard_value_with_share_qk@17636, _codegen_type_transpose@5f862]
  module_inject/layers.py:
  - script: it runs the model outside the compiled graph
    sites: [_assert_compiled_if_deferred@a46ba]
  - earlier: the layer's entry in partition_config has been checked
    sites: [_infer_subparam_logical_shapes@51cfb, _infer_subparam_logical_shapes@fbc01, _infer_subparam_logical_shapes@658c3, _infer_subparam_logical_shapes@bba96,
      _infer_subparam_logical_shapes@007c5, _infer_subparam_logical_shapes@c22e2, _infer_subparam_logical_shapes@317b4, _infer_subparam_logical_shapes@b10fa, _infer_subparam_logical_shapes@32324,
      _infer_subparam_logical_shapes@82fa9]
  - internal: each shard has the width that was recorded for it
    sites: [forward@98be5, _all_gather_shards@dd5bd, forward@c5abd, fused_LinearLayer@3518b, forward@dbd1c, _check_shard_widths@dbab3, _check_shard_widths@36450,
      _check_shard_widths@5e4a7]
  - model: its layers, and whether their sizes suit the shape and the number of ranks
    sites: [config_tp_params@9ec50, forward@a306a, VocabParallelLinear@4550a, validate_embedding@b27c7, validate_embedding@b2046, validate_embedding@21280, validate_embedding@11a92,
      _tp_partition_unsupported_layout@9a03e, gather_params@04d6a, gather_params@b8bc4, gather_params@25d06, _infer_subparam_logical_shapes@cf065, _infer_subparam_logical_shapes@dd96f,
      _infer_subparam_logical_shapes@6d72e, _infer_subparam_logical_shapes@488e0, _infer_subparam_logical_shapes@6c1e9, _infer_subparam_logical_shapes@0f0ea, _infer_subparam_logical_shapes@04f33,
      _infer_subparam_logical_shapes@4daaf, _infer_subparam_logical_shapes@4cfce, _infer_subparam_logical_shapes@9c289, SubParamLinearLayer@87ca6, _partition_logical_tensor@0b1e1,
      _partition_logical_tensor@52c73, _gather_logical_tensor@c04c5, _gather_logical_tensor@3dcab]
  - internal: each layer has its name
    sites: [uneven_partition@89d62, uneven_partition@df244]
  module_inject/replace_module.py:
  - model: AutoTP finds no policy for it
    sites: [replace_module@7cf02, _replace_module@e0911]
  - script: it injects kernels for inference
    sites: [replace_attn@59701, replace_attn@6a355, replace_attn@3493b, replace_attn@314af, generic_injection@5a7ea, replace_with_policy@1575b, replace_transformer_layer@66641,
      replace_with_policy@8f358]
  module_inject/tp_plan_converter.py:
  - model: the styles in its own plan
    sites: [convert@fd103]
  module_inject/tp_shard.py:
  - script: it asks for a shard without naming the group
    sites: [get_shard_size@a9aec]
  - model: its sizes do not split into the shards
    sites: [get_shard_size_list@f3316]
  moe/ep_experts.py:
  - script: it registers an activation twice
    sites: [register_expert_activation@240c9]
  - earlier: the section's own checks, or sub-channel quantization's, refuse the same settings
    sites: [get_expert_activation@c006e, GroupedExperts@3c1db, forward@54234, forward@2ce66, forward@dd796, forward@8fed5, forward@709d8]
  - machine: the release of torch, and whether the device prefers Triton's grouped products
    sites: [GroupedExperts@f28c8, GroupedExperts@64f93]
  - script: it steps with gradients still staged, or asks for second derivatives
    sites: [_require_empty@5dca8, backward@3bbdb]
  - internal: the layer passes tensors of matching shapes, and defers one product at a time
    sites: [apply_expert_activation@b88d2, apply_packed_expert_activation@aa96a, _validate_row_weights@138ca, _validate_row_weights@3bcee, _validate_row_weights@00222,
      defer@53297, run@5eba3]
  moe/ep_repack.py:
  - model: how its experts store their weights
    sites: [repack_expert_weights@d5292, repack_expert_requires_grad_flags@8f956, repack_expert_source_params@7e971, repack_expert_source_params@073de, _repack_fused_3d@1f06e,
      _repack_module_list@2b96b, _repack_module_list_requires_grad_flags@a8368, _get_expert_weight@71675, _require_consistent_dtype_device@5fe57, _require_consistent_requires_grad@47493]
  moe/ep_router.py:
  - error: expert-parallel
    example: EP EP.top_k=0
    sites: [TokenChoiceTopKRouter@3f50a]
    proof: ran
  - script: it replays routes
    sites: [set_routing_replay@29542, set_routing_replay@83aaf, _replay_routes@57336]
  - earlier: the preset and the section's own checks give only known scores
    sites: [_get_node_limited_routing_scores@6b34c, forward@18f79]
  - model: its number of experts, and the groups that its own config gives
    sites: [TokenChoiceTopKRouter@51e47, TokenChoiceTopKRouter@241b8, TokenChoiceTopKRouter@27abd, TokenChoiceTopKRouter@0ea62, TokenChoiceTopKRouter@7673b, _get_node_limited_routing_scores@2e9ba,
      _get_node_limited_routing_scores@c2ee5, _get_node_limited_routing_scores@cbc20, _get_node_limited_routing_scores@6e2fb, _get_node_limited_routing_scores@1fd66]
  moe/ep_tp_dispatch.py:
  - data: the ranks of a tensor-parallel group route differently
    sites: [assert_tp_payload_consistent@07e79]
  - internal: every routed row comes back
    sites: [_debug_validate_restore_coverage@837e9, _debug_validate_restore_coverage@a081c, restore_combined_fused@5639c]
  moe/layer.py:
  - script: the arguments of its MoE layer
    sites: [MoE@d832c, MoE@83086]
  moe/mappings.py:
  - data: the tokens do not divide over the tensor-parallel ranks
    sites: [_drop_tokens@a9164]
  moe/sharded_moe.py:
  - data: a batch has fewer tokens than min_capacity
    sites: [top1gating@07b0b]
  - script: the arguments of its MoE layer, and the groups that it gives it
    sites: [topkgating@bba97, topkgating@bfcb6, _set_ep_group@8318a]
  moe/utils.py:
  - script: the parameters that it passes
    sites: [split_params_into_different_moe_groups_for_optimizer@c616a, configure_moe_param_groups@a7de0, configure_moe_param_groups@fc208]
  monitor/utils.py:
  - machine: the monitor's package is missing or too old
    sites: [check_tb_availability@66754, check_wandb_availability@bc6eb, check_comet_availability@d3052, check_comet_availability@1db2f]
  ops/adagrad/cpu_adagrad.py:
  - machine: the kernel cannot be built
    sites: [DeepSpeedCPUAdagrad@f4ec3]
  - error: offload-stage
    example: Z.stage=0 OFFLOAD optimizer.type=Adagrad
    sites: [step@d2204]
    proof: read
  ops/adam/cpu_adam.py:
  - machine: what the kernel could be built with
    sites: [DeepSpeedCPUAdam@aa020, step@3200a, step@91f16]
  - error: optimizer-params
    example: OFFLOAD optimizer.params.amsgrad=true
    sites: [add_param_group@f4f33]
    proof: ran
  - error: offload-stage
    example: Z.stage=0 OFFLOAD
    sites: [step@206c5]
    proof: read
  - internal: ZeRO and SuperOffload step fp32 partitions in host memory, and roll back only a step that was taken
    sites: [_step_in_pieces_with_copy@99a16, step_subgroup@2ccd2, rollback_subgroup@a2140, rollback_subgroup@1026d, rollback_subgroup@6a236]
  ops/adam/fused_adam.py:
  - error: optimizer-params
    example: optimizer.params.amsgrad=true
    sites: [FusedAdam@6ebff]
    proof: ran
  - error: optimizer-type
    example: Z.stage=0 FP16 optimizer.legacy_fusion=true
    sites: [step@a06f1]
    proof: ran
  - model: it has sparse gradients, or weights of another dtype
    sites: [step@d374e, step@707c1]
  ops/adam/zenflow_cpu_adam.py:
  - error: zenflow
    example: ZENFLOW Z.stage=0
    sites: [_sequential_step@712cd]
    proof: read
  - internal: the worker gets shared tensors in host memory
    sites: [_parallel_step@794de, _parallel_step@41938]
  ops/adam/zenflow_torch_adam.py:
  - machine: the release of torch
    sites: [ZenFlowSelectiveAdamW@d3632, adamw@04b0a]
  - earlier: only options that CPU Adam refuses first lead here, such as capturable and fused
    sites: [_single_tensor_adamw@0d66d, _single_tensor_adamw@b886b, _single_tensor_adamw@050e4, _multi_tensor_adamw@4c7b6, _multi_tensor_adamw@9bd0a, _multi_tensor_adamw@287a7,
      _multi_tensor_adamw@ebbb0, _fused_adamw@90a0e, _fused_adamw@775cb, adamw@375e7, adamw@4257f, adamw@b9ffe]
  ops/csrc/adagrad/cpu_adagrad.cpp:
  - internal: ZeRO passes a pair of dtypes that the kernel has
    sites: [throw@d2acd]
  ops/csrc/adam/cpu_adam_impl.cpp:
  - machine: what the kernel was built with
    sites: [TORCH_CHECK@42287, TORCH_CHECK@0024f]
  - script: its number of parameter groups
    sites: [TORCH_CHECK@2540b]
  - internal: ZeRO passes contiguous tensors, in a pair of dtypes that the kernel has
    sites: [throw@d2acd, TORCH_CHECK@b814e, TORCH_CHECK@c3eee, TORCH_CHECK@c6b0f, TORCH_CHECK@f57ab]
  ops/csrc/adam/multi_tensor_adam.cu:
  - earlier: FusedAdam passes only fp16, bf16 and fp32, all of which the kernel has
    sites: [DISPATCH_DOUBLE_FLOAT_AND_HALF@0eaae, DISPATCH_DOUBLE_FLOAT_AND_HALF@68693]
  ops/csrc/adam/multi_tensor_apply.cuh:
  - script: it passes a fused optimizer of its own under offload
    sites: [TORCH_CHECK@a5ef4]
  - model: its weights are not contiguous, or lie on several devices
    sites: [TORCH_CHECK@a7fe1, TORCH_CHECK@268c4, TORCH_CHECK@dff89, TORCH_CHECK@3009c, TORCH_CHECK@a8342, TORCH_CHECK@ff3ec]
  ops/csrc/adam/reflow_cpu_adam_impl.cpp:
  - machine: the processor lacks AVX2
    sites: [throw@bf26f, throw@e6e34]
  - internal: Reflow passes contiguous tensors of matching sizes, in the dtypes that its config checks allow
    sites: [TORCH_CHECK@6bbbf, throw@06ff9, throw@d93df, throw@cb5e2, throw@364bb, throw@52420, throw@2ce41, throw@75c03, throw@b7eeb, throw@42b33]
  ops/csrc/aio/common/deepspeed_aio_common.cpp:
  - internal: no more requests are pending than the queue holds
    sites: [assert@9d989]
  - machine: a file cannot be opened, read or written
    sites: [assert@a7be1, assert@21365, assert@d5023, assert@a7ccd, assert@b6e41]
  - machine: a request cannot be submitted
    sites: [assert@0229e, assert@d4647]
  ops/csrc/aio/common/deepspeed_aio_types.cpp:
  - error: out-of-range
    example: NVME aio.queue_depth=0
    sites: [throw@de57e]
    proof: read
  ops/csrc/aio/common/deepspeed_aio_utils.cpp:
  - internal: requests are counted as they are made
    sites: [assert@d3128, assert@de427, assert@a8533]
  ops/csrc/aio/py_lib/deepspeed_aio_op_desc.cpp:
  - internal: a request names its file
    sites: [assert@10ee3]
  ops/csrc/aio/py_lib/deepspeed_cpu_op.cpp:
  - internal: a thread's number is within the pool
    sites: [assert@f89b9]
  ops/csrc/aio/py_lib/deepspeed_pin_tensor.cpp:
  - machine: memory cannot be locked
    sites: [assert@03222]
  ops/csrc/aio/py_lib/deepspeed_pin_tensor_client.cpp:
  - machine: the kernel for pinned memory is not loaded
    sites: [throw@bf26f]
  ops/csrc/aio/py_lib/deepspeed_py_aio.cpp:
  - machine: a file has another size than was written
    sites: [assert@3c8ff]
  ops/csrc/aio/py_lib/deepspeed_py_io_handle.cpp:
  - machine: a transfer fails, or a file has another size than was written
    sites: [assert@3ce82, assert@3c8ff, throw@8db3a]
  - internal: the handle counts its pending requests
    sites: [assert@ee531, assert@bef30, assert@5aa99, assert@8e728]
  - internal: the swappers align each tensor to the number of threads
    sites: [assert@98584, assert@0e101]
  ops/csrc/compile/deepcompile.cpp:
  - model: the dtypes of its weights
    sites: [throw@bf26f]
  - internal: the native part knows each graph
    sites: [assert@4c975]
  ops/csrc/compile/util.cpp:
  - model: the dtypes of the tensors that a debug log prints
    sites: [throw@dd89f, throw@d3656]
  ops/csrc/compile/z1.cpp:
  - machine: a collective fails
    sites: [throw@bf26f]
  ops/csrc/compile/z2.cpp:
  - machine: a collective fails
    sites: [throw@bf26f]
  ops/csrc/compile/z3.cpp:
  - machine: a collective fails
    sites: [throw@bf26f, throw@06ff9]
  - internal: shards are padded alike, and a buffer or an event is made before it is used
    sites: [assert@803c9, assert@2f9d3, assert@70655, assert@0550a, assert@00820, assert@ba819, assert@f9f57, assert@9273e, assert@cecef, assert@12ca7, assert@3b0d4,
      throw@d93df]
  ops/csrc/gds/deepspeed_gds_op.cpp:
  - internal: a thread's number is within the pool
    sites: [assert@f89b9]
  ops/csrc/gds/py_lib/deepspeed_gds_op.cpp:
  - internal: a thread's number is within the pool
    sites: [assert@f89b9]
  ops/csrc/includes/deepcompile.h:
  - internal: a bucket grows to its gradient, and a buffer, an event or a graph is made before it is used
    sites: [throw@bf26f, assert@94f02, assert@7a6f8, assert@11959, assert@64612, assert@c5d4c, assert@bc801, assert@0e58e, assert@911ed, assert@4c975, throw@06ff9]
  ops/csrc/includes/dequantization_utils.h:
  - internal: ZeRO asks for four or eight bits
    sites: [assert@d7839, assert@62b40]
  ops/csrc/includes/reflow_ready.h:
  - internal: Reflow passes contiguous tensors of matching sizes
    sites: [TORCH_CHECK@ea895, TORCH_CHECK@5fee9, TORCH_CHECK@c92df, TORCH_CHECK@cde34, TORCH_CHECK@3d9df, TORCH_CHECK@0ac69, TORCH_CHECK@9a2f2]
  ops/csrc/includes/simd.h:
  - machine: the processor lacks the instructions for bf16
    sites: [throw@bf26f, throw@06ff9]
  ops/csrc/includes/type_shim.h:
  - earlier: these define the macros whose uses are listed with each kernel
    sites: [DISPATCH_FLOAT_AND_HALF@32c94, AT_ERROR@a1760, DISPATCH_DOUBLE_FLOAT_AND_HALF@e83e9, AT_ERROR@d7e66, DISPATCH_DOUBLE_AND_FLOAT@bfafb, AT_ERROR@9a7d3]
  ops/csrc/lamb/fused_lamb_cuda.cpp:
  - error: optimizer-type
    example: OFFLOAD optimizer.type=Lamb zero_allow_untested_optimizer=true
    sites: [CHECK_CUDA@3f915, CHECK_INPUT@ee8d9, CHECK_INPUT@f6c36, CHECK_INPUT@39f95, CHECK_INPUT@e086d, CHECK_INPUT@020f9]
    proof: read
  - model: its weights are not contiguous
    sites: [CHECK_CONTIGUOUS@5dafb]
  - internal: the states have the size of their weight
    sites: [AT_ASSERTM@79d22, AT_ASSERTM@ed398, AT_ASSERTM@ffa1e, AT_ASSERTM@4135f]
  ops/csrc/lamb/fused_lamb_cuda_kernel.cu:
  - model: a tensor, or a rank's whole partition under ZeRO, is too large to index in 32 bits
    sites: [AT_ASSERTM@11fbd]
  - internal: fp16 gradients come with fp32 master weights
    sites: [AT_ASSERTM@78f79, AT_DISPATCH_FLOATING_TYPES_AND_HALF@d3818]
  - error: optimizer-type
    example: Z.stage=0 BF16 optimizer.type=Lamb
    sites: [AT_DISPATCH_FLOATING_TYPES@b5877]
    proof: read
  ops/csrc/lion/cpu_lion_impl.cpp:
  - internal: ZeRO passes a pair of dtypes that the kernel has
    sites: [throw@d2acd]
  ops/csrc/lion/multi_tensor_apply.cuh:
  - script: it passes a fused optimizer of its own under offload
    sites: [TORCH_CHECK@a5ef4]
  - model: its weights are not contiguous, or lie on several devices
    sites: [TORCH_CHECK@a7fe1, TORCH_CHECK@268c4, TORCH_CHECK@dff89, TORCH_CHECK@3009c, TORCH_CHECK@a8342, TORCH_CHECK@ff3ec]
  ops/csrc/lion/multi_tensor_lion.cu:
  - earlier: FusedLion passes only fp16, bf16 and fp32, all of which the kernel has
    sites: [DISPATCH_DOUBLE_FLOAT_AND_HALF@0eaae]
  ops/csrc/lion/reflow_cpu_lion_impl.cpp:
  - machine: the processor lacks AVX2
    sites: [throw@bf26f]
  - internal: Reflow passes contiguous tensors of matching sizes, in the dtypes that its config checks allow
    sites: [TORCH_CHECK@6bbbf, throw@06ff9, throw@d93df, throw@cb5e2, throw@364bb, throw@52420, throw@2ce41, throw@75c03]
  ops/csrc/pin_memory/deepspeed_pin_tensor.cpp:
  - machine: memory cannot be locked
    sites: [assert@03222]
  ops/csrc/quantization/quant_reduce.cu:
  - model: a gradient's rows are too long for one block of the kernel
    sites: [assert@d7839, assert@62b40]
  ops/csrc/quantization/swizzled_quantize.cu:
  - internal: ZeRO asks for four bits, symmetric, in one pipeline stage
    sites: [assert@ecad8, assert@d603a, DISPATCH_SWIZZLE_QUANT@62ef1, DISPATCH_SWIZZLE_QUANT@13dbe, DISPATCH_SWIZZLE_QUANT@827d4, DISPATCH_SWIZZLE_QUANT@017d4, DISPATCH_SWIZZLE_QUANT@d2b93,
      assert@267a0, assert@1047c, DISPATCH_LOCO_SWIZZLE_QUANT@4c15a, DISPATCH_LOCO_SWIZZLE_QUANT@c499d, DISPATCH_LOCO_SWIZZLE_QUANT@761a1, DISPATCH_LOCO_SWIZZLE_QUANT@6164c,
      DISPATCH_LOCO_SWIZZLE_QUANT@ac8ee]
  ops/csrc/random_ltd/pt_binding.cpp:
  - model: the shapes of its activations and masks
    sites: [TORCH_CHECK@3539f, TORCH_CHECK@b9d50, TORCH_CHECK@cd2ee, TORCH_CHECK@e8751, TORCH_CHECK@3af1a, TORCH_CHECK@cc378, TORCH_CHECK@89d46]
  ops/csrc/random_ltd/token_sort.cu:
  - script: it wraps layers for random_ltd, and keeps more tokens than the kernel sorts
    sites: [assert@d7839]
  ops/lamb/fused_lamb.py:
  - error: optimizer-params
    example: Z.stage=0 optimizer={type:Lamb,params:{amsgrad:true}}
    sites: [FusedLamb@e561e]
    proof: ran
  - model: it has sparse gradients
    sites: [step@e5c8d]
  ops/lion/cpu_lion.py:
  - machine: the kernel cannot be built
    sites: [DeepSpeedCPULion@24b2d]
  - error: offload-stage
    example: Z.stage=0 OFFLOAD optimizer.type=Lion
    sites: [step@ef703]
    proof: read
  ops/lion/fused_lion.py:
  - script: it passes arguments to step
    sites: [step@257d8]
  - model: it has sparse gradients, or weights of another dtype
    sites: [step@d3047, step@051dd]
  ops/random_ltd/dropping_utils.py:
  - script: it passes no attention mask
    sites: [bert_sample_tokens@87e54]
  ops/triton_ops/autoep_fused_token_ops.py:
  - machine: Triton or a CUDA device is missing
    sites: [assert_supported@1ea46, assert_supported@1dd7c, assert_row_weighting_supported@216a1, assert_row_weighting_supported@518b3]
  - earlier: the section's own checks refuse the same settings
    sites: [assert_supported@4d44b]
  - model: the dtype of its activations
    sites: [assert_supported@1b659, assert_row_weighting_supported@0def2]
  - internal: the layer passes tensors of matching shapes
    sites: [assert_row_weighting_supported@02e1d, assert_row_weighting_supported@ac8f7, assert_row_weighting_supported@69f73]
  ops/triton_ops/group_gemm_triton.py:
  - machine: Triton is missing
    sites: [_validate@67c9c]
  - model: the dtypes of its weights and activations
    sites: [_validate@3c228, _validate@5d706]
  - internal: the layer passes tensors of matching shapes
    sites: [_validate@fc87f, _validate@2f958, _validate@8e50a, _validate@bdc4e]
  ops/triton_ops/subchannel_quant.py:
  - earlier: the config allows only powers of two
    sites: [_log2_exact@2dda3]
  - internal: the layer passes tensors of matching shapes
    sites: [quantize_blocks@54702]
  - machine: Triton is missing
    sites: [quantize_blocks@b2ffc, quantize_rows@85101]
  ops/triton_ops/swiglu_triton.py:
  - script: it asks for second derivatives
    sites: [backward@9369e, backward@5dcbe, backward@84d5b, backward@d900a]
  - internal: the layer passes tensors of matching shapes and dtypes
    sites: [swiglu@4f95a, swiglu@80e00, _validate_weighted_inputs@edb6a, _validate_weighted_inputs@862d9, _validate_weighted_inputs@f9a4b, _validate_weighted_inputs@47eba,
      _validate_weighted_inputs@cd39d, _weighted_output_gradient@ad0cf, _packed_weighted_views@46718, swiglu_packed@d7928, swiglu_clamped@8d101, swiglu_clamped@70cd3,
      swiglu_clamped_packed@f1a6d]
  profiling/flops_profiler/profiler.py:
  - script: the arguments of get_model_profile
    sites: [get_model_profile@2681b, get_model_profile@cba9f, get_model_profile@0c05c, get_model_profile@e5749]
  - model: the operations that the profiler meets in it
    sites: [add_extra_repr@d422f, _conv_flops_compute@2f8c2, _upsample_flops_compute@40689, _upsample_flops_compute@a6fb0, _einsum_flops_compute@87d3a, _einops_einsum_flops_compute@1a15e]
  runtime/activation_checkpointing/checkpointing.py:
  - warning: activation-checkpointing
    example: activation_checkpointing={contiguous_memory_optimization:true,number_checkpoints:2} run.calls=[checkpointing]
    sites: [configure@8b4bf]
    proof: ran
  - warning: activation-checkpointing
    example: activation_checkpointing={contiguous_memory_optimization:true,partition_activations:true} run.calls=[checkpointing]
    sites: [configure@176b3]
    proof: ran
  - model: an activation does not divide over the model-parallel ranks
    sites: [get_partition_size@2453f]
  - internal: each saved tensor comes with its size
    sites: [gather_partitioned_activations@b6dae, forward@85c2d, replay_unpack@eb772, non_reentrant_checkpoint@cc895]
  - script: how it calls deepspeed.checkpointing and its random states
    sites: [detach_variable@33b26, add@dbb1b, add@66507, fork@af4de, backward@964dd, checkpoint_unpack@ef8b8, checkpoint_unpack@cebd5]
  runtime/base_optimizer.py:
  - checkpoint: a universal checkpoint is incomplete
    sites: [load_hp_checkpoint_state_from_checkpoint_dir@b9d54, load_hp_checkpoint_state_from_checkpoint_dir@130be]
  - script: its loss is no scalar
    sites: [backward@cd6bf]
  - error: master-weights
    example: OFFLOAD fp16.fp16_master_weights_and_grads=true BF16 bf16.bf16_master_weights_and_grads=true
    sites: [_configure_master_weights@1339a]
    proof: ran
  - earlier: the config's own checks refuse the same settings
    sites: [_configure_master_weights@9938a]
  - script: it passes a CPU Adam with fp32 states
    sites: [_configure_master_weights@baab8]
  runtime/bf16_optimizer.py:
  - error: incompatible-features
    example: EP BF16 Z.stage=1 data_types.grad_accum_dtype=fp32 optimizer.type=Muon
    sites: [BF16_Optimizer@7062f]
    proof: ran
  - model: it has a weight of more than two dimensions for Muon
    sites: [BF16_Optimizer@cfab2]
  - earlier: the engine builds this optimizer only for bf16
    sites: [BF16_Optimizer@33db9]
  - error: accumulation-dtype
    example: Z.stage=0 BF16 data_types.grad_accum_dtype=fp16 ~optimizer run={client_optimizer:false,steps:0}
    sites: [BF16_Optimizer@9ef19]
    proof: ran
  - script: the parameter groups of its optimizer, or a closure that it passes
    sites: [_configure_moe_settings@6021f, _configure_moe_settings@5f31f, step@a4c9a]
  - checkpoint: it has no version
    sites: [_load_legacy_checkpoint@6a71b]
  - internal: the flat buffers match the parameter groups
    sites: [_split_flat_tensor@c6983, _update_hp_grad@cc776, get_grads_for_norm@0d603, accumulate_hp_grads_and_remove_lp@4db6a]
  - data: the gradients are all 0, or not finite
    sites: [step@7460b]
  - script: it clears the gradients itself
    sites: [clear_lp_grads@24643]
  runtime/checkpoint_engine/datastates_checkpoint_engine.py:
  - internal: the checkpoint that is committed is the one begun
    sites: [commit@a6a0e]
  - machine: DataStates is missing or does not start
    sites: [DataStatesCheckpointEngine@c3add, DataStatesCheckpointEngine@84d65]
  runtime/checkpoint_engine/decoupled_checkpoint_engine.py:
  - internal: the checkpoint that is committed is the one begun
    sites: [commit@bf95b, commit@10e89]
  - machine: the process that writes checkpoints has failed
    sites: [init_decoupled_checkpoint@c6d2d, _wait_for_event_with_timeout@098ae, _wait_for_event_with_timeout@44dd5, commit@fd913]
  runtime/comm/coalesced_collectives.py:
  - model: a gradient does not divide over the machines
    sites: [all_to_all_quant_reduce@517a0, all_to_all_loco_quant_reduce@6bdce]
  runtime/compiler.py:
  - error: deepcompile
    example: compile.autoep_non_moe=true run.calls=[compile]
    sites: [compile_autoep_non_moe_regions@04204]
    proof: ran
  - script: what it passes to engine.compile, or has compiled before
    sites: [compile_autoep_non_moe_regions@8a738, compile_autoep_non_moe_regions@9d534, compile_autoep_non_moe_regions@06389]
  - model: the modules around its experts
    sites: [compile_autoep_non_moe_regions@4a1ca, compile_autoep_non_moe_regions@2bd0e]
  - internal: it passes another failure on
    sites: [compile_autoep_non_moe_regions@48698]
  runtime/config.py:
  - error: removed-key
    example: amp.enabled=false
    sites: [_reject_removed_config_keys@8d993]
    proof: ran
  - error: removed-key
    example: Z.mics_shard_size=1
    sites: [_reject_removed_config_keys@62a05]
    proof: ran
  - error: invalid-choice
    example: torch_autocast.dtype=fp8
    sites: [get_torch_autocast_dtype@5577a]
    proof: read
  - error: wrong-type
    example: torch_autocast.lower_precision_safe_modules=[1]
    sites: [get_lower_precision_safe_modules@20982]
    proof: ran
  - error: invalid-choice
    example: communication_data_type=float32
    sites: [get_communication_data_type@c6603]
    proof: ran
  - error: invalid-choice
    example: gradient_allreduce_op=max
    sites: [get_gradient_allreduce_op@b30ec]
    proof: ran
  - error: invalid-choice
    example: checkpoint.tag_validation=strict
    sites: [get_checkpoint_tag_validation_mode@9b9f2]
    proof: ran
  - error: invalid-choice
    example: checkpoint.parallel_write.pipeline_stage=2
    sites: [get_checkpoint_parallel_write_pipeline@c4000]
    proof: ran
  - script: the path that it passes names no file
    sites: [DeepSpeedConfig@d3fb2]
  - error: precision-conflict
    example: FP16 BF16
    sites: [_initialize_params@3e5a7]
    proof: ran
  - error: wrong-type
    example: data_types.keep_in_fp32_modules=norm
    sites: [_initialize_params@c4ef5]
    proof: ran
  - error: out-of-range
    example: train_batch_size=0
    sites: [_batch_assertion@1296c]
    proof: ran
  - error: batch-mismatch
    example: ~train_micro_batch_size_per_gpu train_batch_size=1 gradient_accumulation_steps=2
    sites: [_batch_assertion@249f4]
    proof: ran
  - error: batch-mismatch
    example: train_batch_size=1
    sites: [_batch_assertion@dbb1c]
    proof: ran
  - error: batch-mismatch
    example: train_batch_size=3
    sites: [_batch_assertion@cc959]
    proof: ran
  - error: batch-missing
    example: ~train_micro_batch_size_per_gpu
    sites: [_set_batch_related_parameters@1f645]
    proof: ran
  - earlier: the batch numbers and the stage have been checked
    sites: [_do_error_check@6dd71, _do_error_check@e1519, _do_error_check@e87b9]
  - error: incompatible-features
    example: gradient_allreduce_op=sum Z.stage=3
    sites: [_do_error_check@a5603]
    proof: ran
  - error: incompatible-features
    example: gradient_allreduce_op=sum ZENFLOW
    sites: [_do_error_check@60059]
    proof: ran
  - error: incompatible-features
    example: gradient_allreduce_op=sum compile.deepcompile=true
    sites: [_do_error_check@e9864]
    proof: ran
  - error: reflow
    example: REFLOW compile.deepcompile=true
    sites: [_do_error_check@c7986]
    proof: ran
  - error: reflow
    example: REFLOW optimizer.type=Muon
    sites: [_do_error_check@aa794]
    proof: ran
  - error: reflow
    example: REFLOW ~bf16
    sites: [_do_error_check@7d4df]
    proof: ran
  - error: reflow
    example: REFLOW data_types.grad_accum_dtype=fp32
    sites: [_do_error_check@a847d]
    proof: ran
  - error: reflow
    example: REFLOW bf16.bf16_master_weights_and_grads=true
    sites: [_do_error_check@99b20]
    proof: ran
  - error: master-weights
    example: Z.stage=0 FP16 fp16.fp16_master_weights_and_grads=true
    sites: [_do_error_check@18a84]
    proof: ran
  - error: master-weights
    example: Z.stage=0 BF16 bf16.bf16_master_weights_and_grads=true
    sites: [_do_error_check@08cab]
    proof: ran
  - error: master-weights
    example: Z.stage=0 BF16 bf16.bf16_optimizer_states=true
    sites: [_do_error_check@662f1]
    proof: ran
  - error: master-weights
    example: BF16 bf16.bf16_optimizer_states=true
    sites: [_do_error_check@36956]
    proof: ran
  - error: invalid-choice
    example: sparse_attention.mode=random
    sites: [get_sparse_attention@333f8]
    proof: ran
  - error: compression
    example: CT.shared_parameters.enabled=true
    sites: [get_eigenvalue_config@ac37b]
    proof: read
  - earlier: the section's own checks refuse the same value
    sites: [DeepSpeedConfig@e614e, DeepSpeedConfig@e9af1]
  - error: elasticity
    example: ELASTIC train_batch_size=8
    sites: [DeepSpeedConfig@b8b8d]
    proof: ran
  - error: precision-conflict
    example: FP16 BF16
    sites: [_initialize_params@dd894]
    proof: ran
  - error: master-weights
    example: Z.stage=1 OFFLOAD FP16 fp16.fp16_master_weights_and_grads=true
    sites: [_do_error_check@013ab]
    proof: ran
  runtime/config_utils.py:
  - error: conflicting-keys
    example: Z.cpu_offload=true OFFLOAD
    sites: [_process_deprecated_field@573b6]
    proof: ran
  - error: duplicate-key
    example: run.text='{"train_batch_size":2,"train_batch_size":2}'
    sites: [dict_raise_error_on_duplicate_keys@62bcf]
    proof: ran
  - internal: a deprecated key has a successor, and a default is asked of a key that has one
    sites: [_process_deprecated_field@d58ed, _process_deprecated_field@a0986, get_config_default@0e2a8, get_config_default@3e5b5]
  runtime/data_pipeline/config.py:
  - error: data-efficiency
    example: SAMPLING.curriculum_learning.enabled=true
    sites: [get_curriculum_learning@bc810]
    proof: ran
  - error: data-efficiency
    example: SAMPLING.dynamic_batching.enabled=true
    sites: [get_dynamic_batching@34abc]
    proof: ran
  runtime/data_pipeline/curriculum_scheduler.py:
  - warning: data-efficiency
    example: METRIC ~METRIC.min_difficulty
    sites: [CurriculumScheduler@e4b58]
    proof: ran
  - warning: data-efficiency
    example: METRIC ~METRIC.max_difficulty
    sites: [CurriculumScheduler@35740]
    proof: ran
  - warning: data-efficiency
    example: METRIC ~METRIC.schedule_type
    sites: [CurriculumScheduler@045d5]
    proof: ran
  - warning: data-efficiency
    example: METRIC METRIC.schedule_type=fixed_discrete METRIC.schedule_config.max_step=[1]
    sites: [CurriculumScheduler@80153]
    proof: ran
  - warning: data-efficiency
    example: METRIC METRIC.schedule_type=fixed_discrete METRIC.schedule_config.difficulty=[8]
    sites: [CurriculumScheduler@fda10]
    proof: ran
  - warning: data-efficiency
    example: METRIC METRIC.schedule_type=fixed_discrete METRIC.schedule_config={difficulty:[8],max_step:[]}
    sites: [CurriculumScheduler@ba5b9]
    proof: ran
  - warning: data-efficiency
    example: METRIC METRIC.schedule_type=fixed_discrete METRIC.schedule_config={difficulty:[],max_step:[1]}
    sites: [CurriculumScheduler@e0640]
    proof: ran
  - warning: data-efficiency
    example: METRIC METRIC.schedule_type=fixed_discrete METRIC.schedule_config={difficulty:[8],max_step:[1]}
    sites: [CurriculumScheduler@589d7]
    proof: ran
  - warning: data-efficiency
    example: METRIC METRIC.schedule_type=fixed_root METRIC.schedule_config.root_degree=2 ~METRIC.schedule_config.total_curriculum_step
    sites: [CurriculumScheduler@c899a]
    proof: ran
  - warning: data-efficiency
    example: METRIC METRIC.schedule_type=fixed_root METRIC.schedule_config.root_degree=2 ~METRIC.schedule_config.difficulty_step
    sites: [CurriculumScheduler@6d5aa]
    proof: ran
  - warning: data-efficiency
    example: METRIC METRIC.schedule_type=fixed_root
    sites: [CurriculumScheduler@60b1a]
    proof: ran
  - warning: data-efficiency
    example: METRIC ~METRIC.schedule_config.total_curriculum_step
    sites: [CurriculumScheduler@ec8c4]
    proof: ran
  - warning: data-efficiency
    example: METRIC ~METRIC.schedule_config.difficulty_step
    sites: [CurriculumScheduler@cd021]
    proof: ran
  - warning: data-efficiency
    example: METRIC METRIC.schedule_type=linear
    sites: [CurriculumScheduler@bfbb9]
    proof: ran
  - earlier: the constructor refuses an unknown schedule
    sites: [get_difficulty@a6df1]
  runtime/data_pipeline/data_routing/basic_layer.py:
  - warning: data-efficiency
    example: LTD LTD.hidden_state_order=batch
    sites: [init_config@f800b]
    proof: read
  - warning: data-efficiency
    example: LTD LTD.model_type=gpt
    sites: [init_config@2954d]
    proof: read
  - model: what its layers return
    sites: [forward@a102d]
  runtime/data_pipeline/data_routing/scheduler.py:
  - error: data-efficiency
    example: LTD LTD.random_ltd_schedule.schedule_type=fixed_root
    sites: [get_value@06173]
    proof: ran
  - error: data-efficiency
    example: LTD LTD.layer_token_lr_schedule.enabled=true
    sites: [RandomLTDScheduler@0ca75]
    proof: ran
  runtime/data_pipeline/data_sampling/data_sampler.py:
  - warning: out-of-range
    example: METRIC SAMPLING.num_epochs=0
    sites: [DeepSpeedDataSampler@41862]
    proof: ran
  - earlier: the batch numbers have been checked
    sites: [DeepSpeedDataSampler@17679, DeepSpeedDataSampler@62079, DeepSpeedDataSampler@ea691]
  - internal: a batch holds no more than was drawn
    sites: [get_next_global_batch@eb515]
  runtime/data_pipeline/data_sampling/variable_batch_size_and_lr.py:
  - warning: invalid-choice
    example: SAMPLING.dynamic_batching={enabled:true,max_tokens:64,sequence_picking_order:sorted}
    sites: [batch_by_seqlens@043fb]
    proof: read
  - warning: invalid-choice
    example: SAMPLING.dynamic_batching={enabled:true,max_tokens:64,lr_scaling_method:log}
    sites: [scale_lr@61b52]
    proof: read
  - data: the lengths of the samples
    sites: [batch_by_seqlens@29ea8, batch_by_seqlens@2f62f, collate_fn_wrapper@934e7, get_dataloader_and_lr_scheduler_for_variable_batch_size_deepspeed@8e336]
  - internal: each batch has its size
    sites: [batch_by_seqlens@2c53e]
  - script: what it passes to the loader of dynamic batches
    sites: [collate_fn_wrapper@e12fb, lr_scheduler_for_variable_batch_size@8e17d, lr_scheduler_for_variable_batch_size@b112d, get_dataloader_and_lr_scheduler_for_variable_batch_size_deepspeed@a4514,
      get_dataloader_and_lr_scheduler_for_variable_batch_size_deepspeed@f0b60]
  runtime/determinism.py:
  - error: wrong-type
    example: deterministic_mode=1
    sites: [configure_determinism@a70b9]
    proof: ran
  - machine: the device is not NVIDIA's
    sites: [apply_determinism@5aa71]
  - note: deterministic-mode
    example: deterministic_mode=true
    sites: [apply_determinism@f114b]
    proof: read
  runtime/eigenvalue.py:
  - earlier: the config refuses to switch eigenvalues on
    sites: [Eigenvalue@e03e2, get_layers@f9052, get_layers@87478]
  runtime/engine.py:
  - model: it has gradients of another dtype
    sites: [split_half_float_double_sparse@2fb9b]
  - script: the parameter groups and the state of its optimizer
    sites: [_resolve_replacement_param_groups@e913d, _resolve_replacement_param_groups@49ee9, _remap_client_optimizer_after_module_replacement@a0a6a]
  - error: incompatible-features
    example: TP MESH
    sites: [DeepSpeedEngine@db787]
    proof: ran
  - script: it has built another engine before
    sites: [DeepSpeedEngine@293b6]
  - model: its LoRA layers differ in their offload
    sites: [_optimized_linear_offload_setup@3d204]
  - script: the mpu that it passes
    sites: [_configure_expert_parallel@62c6d]
  - error: expert-parallel
    example: EP1 EP.deferred_dw_flush_period=2 managed_gradient_accumulation=false
    sites: [_configure_expert_parallel@0d367]
    proof: ran
  - error: expert-parallel
    example: EP1 EP.deferred_dw_flush_period=2 ZENFLOW
    sites: [_configure_expert_parallel@67283]
    proof: ran
  - error: expert-parallel
    example: EP1 EP.deferred_dw_flush_period=2 compile.deepcompile=true
    sites: [_configure_expert_parallel@4d73a]
    proof: ran
  - error: model-kind
    example: PIPELINE quantization.subchannel.enabled=true
    sites: [_configure_quantization@8ed45]
    proof: ran
  - error: incompatible-features
    example: TP quantization.subchannel.enabled=true
    sites: [_configure_quantization@d0793]
    proof: ran
  - internal: AutoEP has marked its layers and their weights
    sites: [_partition_autoep_zero3_experts@a979c, _validate_zero3_moe_compatibility@dd239, _resolve_zero3_param_placement@c86fa, _resolve_zero3_param_placement@b17ad]
  - data: the ranks of a tensor-parallel group get different inputs
    sites: [broadcast_and_check@d928d, broadcast_and_check@392e7]
  - error: tensor-parallel
    example: TP Z.stage=3 TP.vocab_parallel_lm_head=true TP.vocab_parallel_ce_backend=fused_linear
    sites: [_check_fused_linear_vocab_parallel_loss@641d9]
    proof: ran
  - error: deepcompile
    example: TP COMPILE compile.passes=[autotp] TP.vocab_parallel_lm_head=true TP.vocab_parallel_ce_backend=fused_linear
    sites: [_check_fused_linear_vocab_parallel_loss@1cc92]
    proof: ran
  - error: incompatible-features
    example: TP TP.tp.tp_size=4
    sites: [_apply_autotp_partitioning@c6106]
    proof: ran
  - error: deepcompile
    example: TP COMPILE compile.passes=[autotp] TP.vocab_parallel_embedding=true
    sites: [_apply_autotp_partitioning@66d30]
    proof: ran
  - model: it has no head that can be split by vocabulary, or several
    sites: [finalize_autotp@5ec1f, finalize_autotp@1131f, _apply_autotp_partitioning@86d90]
  - error: tensor-parallel
    example: TP TP.vocab_parallel_lm_head=false TP.vocab_parallel_ce_backend=fused_linear
    sites: [finalize_autotp@31dfe]
    proof: ran
  - script: it sets a batch size, or asks the engine for a name that it does not have
    sites: [set_train_batch_size@606c0, __getattr__@466e6]
  - script: the layers that it wraps for random_ltd
    sites: [random_ltd_initialize@c3211, random_ltd_initialize@266fa]
  - earlier: the scheduler of random_ltd refuses the same key
    sites: [random_ltd_initialize@d229d, random_ltd_initialize@f40ce]
  - error: precision-conflict
    example: BF16 data_types.param_dtype=fp16
    sites: [_assert_valid_mixed_precision_config@42296]
    proof: ran
  - warning: precision-conflict
    example: BF16 data_types.keep_in_fp32_modules=[weight]
    sites: [_warn_listed_params_not_kept@aa848]
    proof: ran
  - error: scheduler-type
    example: scheduler={type:cosine,params:{}}
    sites: [_scheduler_from_config@ef512]
    proof: ran
  - machine: the local rank that the launcher gives
    sites: [_configure_with_arguments@d95db, _do_args_sanity_check@0d67f, _do_args_sanity_check@64a21, _do_args_sanity_check@680d6]
  - machine: the device lacks fp16 or bf16
    sites: [_do_sanity_check@365c1, _do_sanity_check@dc81a]
  - script: the optimizer, the scheduler and the parameters that it passes
    sites: [_do_sanity_check@739cb, _do_sanity_check@b280e, _check_for_duplicates@4a6c8, _muon_param_groups@6281c]
  - error: optimizer-type
    example: optimizer.type=FusedAdam
    sites: [_do_sanity_check@b5b14]
    proof: ran
  - error: loss-scale
    example: Z.stage=0 optimizer.type=Lamb FP16 fp16.loss_scale=8
    sites: [_do_sanity_check@8dda6]
    proof: ran
  - error: incompatible-features
    example: managed_gradient_accumulation=false Z.stage=1 Z.overlap_comm=true
    sites: [_do_sanity_check@8041a]
    proof: ran
  - error: model-kind
    example: PIPELINE managed_gradient_accumulation=false
    sites: [_do_sanity_check@91831]
    proof: ran
  - error: incompatible-features
    example: managed_gradient_accumulation=false compile.deepcompile=true
    sites: [_do_sanity_check@6e7f5]
    proof: ran
  - error: model-kind
    example: Z.stage=3 run.model_kind=moe
    sites: [_validate_zero3_moe_compatibility@0695f]
    proof: ran
  - error: expert-parallel
    example: EP Z.stage=3 MESH
    sites: [_validate_zero3_moe_compatibility@f0e7a]
    proof: ran
  - error: expert-parallel
    example: EP Z.stage=3 Z.zero_quantized_gradients=true
    sites: [_validate_zero3_moe_compatibility@39b96]
    proof: ran
  - error: expert-parallel
    example: EP Z.stage=3 Z.zero_hpz_partition_size=2
    sites: [_validate_zero3_moe_compatibility@64815]
    proof: ran
  - earlier: the config's own checks refuse the same value
    sites: [_validate_zero3_moe_compatibility@2ef77, _configure_zero_optimizer@83181]
  - script: it partitions the experts itself, under zero.Init
    sites: [_resolve_zero3_param_placement@96633]
  - error: untested-optimizer
    example: optimizer.type=SGD
    sites: [_do_optimizer_sanity_check@c6a9f]
    proof: ran
  - error: gradient-norm
    example: Z.stage=1 BF16 data_types.grad_accum_dtype=fp32 Z.compute_grad_norm=false gradient_clipping=0
    sites: [_do_optimizer_sanity_check@9af92]
    proof: ran
  - error: accumulation-dtype
    example: Z.stage=0 BF16 data_types.grad_accum_dtype=fp32
    sites: [_do_optimizer_sanity_check@a306f]
    proof: ran
  - error: offload-client-optimizer
    example: OFFLOAD ~optimizer run.client_optimizer=true
    sites: [_configure_optimizer@a1fe4]
    proof: ran
  - machine: FusedAdam cannot be imported
    sites: [get_optimizer_configuration@ec070]
  - error: optimizer-params
    example: optimizer.params.max_grad_norm=1
    sites: [_configure_basic_optimizer@5a888]
    proof: ran
  - error: zero-setting
    example: Z.legacy_stage1=true
    sites: [_configure_zero_optimizer@fca6a]
    proof: ran
  - error: optimizer-missing
    example: ~optimizer run.client_optimizer=false
    sites: [_configure_zero_optimizer@98db3]
    proof: ran
  - script: its data is no dataset
    sites: [deepspeed_io@81c62]
  - script: how it runs the backward pass and the step
    sites: [_check_autotp_frozen_replicated_params@2b8ee, _backward_prologue@fcb12, _backward_post_hook@3c771, no_sync@e3758, no_sync@2d5d9, coalesce_grad_reduction@9b1d0,
      coalesce_grad_reduction@1ff5b, coalesce_grad_reduction@40112, coalesce_grad_reduction@3c759, coalesce_grad_reduction@6c963, scale@b303c, scale@d2357, backward@d7087,
      set_gradient_accumulation_boundary@c2358, step@5f1e2, step@65683, step@e9dd1]
  - error: optimizer-missing
    example: Z.stage=3 ~optimizer.type
    sites: [backward@2523b]
    proof: read
  - internal: gradients reach the reduction in the form that it takes
    sites: [buffered_allreduce_fallback@bcf3c, sparse_all_gather@efa5b]
  - checkpoint: it is missing, incomplete, or from another model or layout
    sites: [_validate_autoep_folding_checkpoint_metadata@dcdb3, _validate_autoep_folding_checkpoint_metadata@9871d, load_moe_state_dict@b6a2f, load_moe_state_dict@17d00,
      load_moe_state_dict@9ea6b, load_moe_state_dict@817c8, load_module_state_dict@aac20, load_module_state_dict@1ed82, load_checkpoint@eca59, load_checkpoint@b5c79,
      load_checkpoint@44326, _load_universal_checkpoint_buffers@f364c, _load_checkpoint@96eed, _load_checkpoint@acd1b, _load_checkpoint@26052, _load_zero_checkpoint@18aa6,
      _load_zero_checkpoint@2942e, _load_zero_checkpoint@6f020, _restore_frozen_param_fragment@30359]
  - script: it loads a checkpoint, which pipeline_loading_checkpoint allows only at stage 3
    sites: [_load_zero_checkpoint@681c7, _load_zero_checkpoint@fe015]
  - script: the folder, the tag and the state that it saves
    sites: [_checkpoint_tag_validation@7339f, save_checkpoint@053ce, _save_moe_checkpoint@31669, _save_checkpoint@8681a]
  - internal: the engine knows each weight that it saves
    sites: [_commit_decoupled_checkpoint@f3670, _save_moe_checkpoint@5738a, _save_moe_checkpoint@f44ea, _save_moe_checkpoint@c653b, _get_zero_frozen_param_attributes@aaaeb,
      _get_zero_param_shapes@8833f]
  - model: it mixes two kinds of experts, or has frozen ones
    sites: [_save_moe_checkpoint@19eb3, _save_moe_checkpoint@a31d1, _save_moe_checkpoint@88fa6]
  - warning: zero3-saving
    example: NVME EP run.calls=[save]
    sites: [_save_moe_checkpoint@7a83c]
    proof: ran
  - script: it gathers weights that are not partitioned
    sites: [_consolidated_16bit_state_dict@20d9e, _zero3_consolidated_16bit_state_dict@3aeec]
  - warning: zero3-saving
    example: EP Z.stage=3 Z.stage3_gather_16bit_weights_on_model_save=true run.calls=[save_weights]
    sites: [_raise_if_autoep_zero3_consolidated_export@ece4d]
    proof: ran
  - script: the mpu or the mesh that it passes
    sites: [get_autosp_backend@ff745]
  - script: what it passes to engine.compile, or has compiled before
    sites: [passes_name_to_fn@345a3, get_deepspeed_compile_backend@71875, compile@4b5ab, compile@ed185, compile@0b98d]
  - error: deepcompile
    example: TP COMPILE compile.passes=[autotp,z1]
    sites: [get_deepspeed_compile_backend@21a77]
    proof: ran
  - internal: it passes another failure on
    sites: [get_deepspeed_compile_backend@b53d0, compile@4fe8c, compile@4e38f]
  - machine: the release of torch
    sites: [compile@61ece, get_deepcompile_backend@7a922]
  - error: deepcompile
    example: REGIONS compile.deepcompile=true
    sites: [compile@16790]
    proof: ran
  - error: deepcompile
    example: REGIONS DEEPEP
    sites: [compile@d0ee0]
    proof: ran
  - error: deepcompile
    example: TP REGIONS
    sites: [compile@95190]
    proof: ran
  - error: deepcompile
    example: REGIONS MESH
    sites: [compile@fbfce]
    proof: ran
  - error: deepcompile
    example: PIPELINE compile.autoep_non_moe=true run.calls=[compile]
    sites: [compile@ba90f]
    proof: ran
  - error: deepcompile
    example: REGIONS Z.stage=3
    sites: [compile@47027]
    proof: ran
  - error: deepcompile
    example: REGIONS OFFLOAD
    sites: [compile@02ee2]
    proof: ran
  - script: it calls offload_states or reload_states
    sites: [offload_states@684f3, offload_states@b6621, offload_states@d62e6, reload_states@ed009, offload_states@2d180, reload_states@c9c44]
  - earlier: the elasticity section's own checks refuse the same sizes
    sites: [DeepSpeedEngine@3ab16]
  - error: incompatible-features
    example: TP Z.stage=3
    sites: [_configure_tensor_parallel_states@41dd3]
    proof: ran
  - script: it asks the engine for a name that it does not have
    sites: [__getattr__@6c670]
  - error: loss-scale
    example: Z.stage=0 optimizer.type=Lamb FP16 fp16.loss_scale=8
    sites: [_do_sanity_check@6bbb8]
    proof: ran
  - error: precision-conflict
    example: amp.enabled=true
    sites: [_do_optimizer_sanity_check@3cb87]
    proof: ran
  - error: accumulation-dtype
    example: Z.stage=0 amp.enabled=true data_types.grad_accum_dtype=fp16
    sites: [_do_optimizer_sanity_check@e37f8]
    proof: ran
  - error: precision-conflict
    example: Z.stage=0 amp.enabled=true FP16
    sites: [_do_optimizer_sanity_check@e9ce3]
    proof: ran
  - machine: Apex is missing
    sites: [_do_optimizer_sanity_check@029c5]
  - error: accumulation-dtype
    example: Z.stage=0 BF16 data_types.grad_accum_dtype=fp32
    sites: [_do_optimizer_sanity_check@8adc8]
    proof: ran
  - error: optimizer-type
    example: optimizer.type=OneBitAdam
    sites: [_configure_basic_optimizer@772a3]
    proof: ran
  - error: optimizer-type
    example: optimizer.type=ZeroOneAdam
    sites: [_configure_basic_optimizer@c0dee]
    proof: ran
  - error: optimizer-type
    example: optimizer.type=OneBitLamb
    sites: [_configure_basic_optimizer@fddf7]
    proof: ran
  - error: compression
    example: CT.weight_quantization={different_groups:{},shared_parameters:{enabled:true}}
    sites: [_configure_quantization@bef6b]
    proof: ran
  - error: model-kind
    example: Z.stage=3 run.model_kind=moe
    sites: [_configure_zero_optimizer@e6d4d]
    proof: ran
  - script: how it runs the backward pass
    sites: [_backward_prologue@53e0b, _backward_prologue@53537, scale@9527f]
  - checkpoint: it is from another number of ranks
    sites: [_load_zero_checkpoint@bfa40]
  - script: it calls offload_states
    sites: [offload_states@59be9]
  - earlier: the function returns before it
    sites: [__check_params@70379]
  - error: accumulation-dtype
    example: Z.stage=0 BF16 data_types.grad_accum_dtype=bf16
    sites: [_do_optimizer_sanity_check@1a12f]
    proof: ran
  - error: accumulation-dtype
    example: Z.stage=0 data_types.grad_accum_dtype=fp16
    sites: [_do_optimizer_sanity_check@74afb]
    proof: ran
  - error: offload-client-optimizer
    example: OFFLOAD ~optimizer run.client_optimizer=true
    sites: [_configure_optimizer@7610f]
    proof: ran
  - error: deepcompile
    example: compile.deepcompile=true run.calls=[compile]
    sites: [compile@9bbdb]
    proof: ran
  - script: what it passes to engine.compile, or compiling without an optimizer
    sites: [compile@c2c6a, passes_name_to_fn@d5ccc, compile@8b689]
  runtime/fp16/fused_optimizer.py:
  - machine: there is no device
    sites: [FP16_Optimizer@ce89d]
  - script: it overrides the loss scale
    sites: [override_loss_scale@66e8d]
  - internal: the flat buffers match the parameter groups
    sites: [step@3ca28]
  runtime/fp16/loss_scaler.py:
  - data: the gradients overflow even at the smallest scale
    sites: [update_scale@80e10]
  - internal: the engine passes the arguments of dynamic scaling
    sites: [CreateLossScaler@5aedc]
  - internal: it passes another failure on
    sites: [_has_inf_or_nan@83fa6]
  runtime/fp16/onebit/adam.py:
  - error: optimizer-params
    example: Z.stage=0 optimizer={type:OneBitAdam,params:{amsgrad:true}}
    sites: [OnebitAdam@5fa55]
    proof: ran
  - script: it builds the optimizer before the process group exists
    sites: [OnebitAdam@898b9]
  - machine: the release of torch
    sites: [OnebitAdam@b8817]
  - model: it has sparse gradients
    sites: [step@9d4b5]
  runtime/fp16/onebit/lamb.py:
  - error: optimizer-params
    example: Z.stage=0 optimizer={type:OneBitLamb,params:{amsgrad:true}}
    sites: [OnebitLamb@210d7]
    proof: ran
  - script: it builds the optimizer before the process group exists
    sites: [OnebitLamb@8f494]
  - machine: the release of torch
    sites: [OnebitLamb@50a7f]
  - model: it has sparse gradients
    sites: [step@ad554]
  runtime/fp16/onebit/zoadam.py:
  - error: optimizer-params
    example: Z.stage=0 optimizer={type:ZeroOneAdam,params:{amsgrad:true}}
    sites: [ZeroOneAdam@4131e]
    proof: ran
  - script: it builds the optimizer before the process group exists
    sites: [ZeroOneAdam@3785f]
  - machine: the release of torch
    sites: [ZeroOneAdam@de019]
  - model: it has sparse gradients
    sites: [step@d5830]
  runtime/fp16/unfused_optimizer.py:
  - machine: there is no device
    sites: [FP16_UnfusedOptimizer@d8168]
  runtime/hybrid_engine.py:
  - machine: there is no memory for the cache
    sites: [retake_inference_cache@e126a]
  - script: it asks the hybrid engine for a shared prefill
    sites: [prepare_shared_prefill@bdc20, prepare_shared_prefill@8244f, prepare_shared_prefill@7b0ae, prepare_shared_prefill@cfd1e, prepare_shared_prefill@93bbb,
      prepare_shared_prefill@25024]
  runtime/hybrid_engine_graph.py:
  - data: a generation is longer than the captured graph
    sites: [__call__@9ce4b]
  runtime/lr_schedules.py:
  - script: the optimizer that it passes, and its number of parameter groups
    sites: [get_torch_optimizer@f229f, _format_param@6cb66, LRRangeTest@0037d]
  - error: out-of-range
    example: scheduler={type:LRRangeTest,params:{lr_range_test_step_size:0}}
    sites: [LRRangeTest@d0756]
    proof: ran
  - error: scheduler-params
    example: scheduler={type:OneCycle,params:{cycle_min_lr:0,cycle_max_lr:1,cycle_first_step_size:0}}
    sites: [_initialize_cycle@90dfc]
    proof: ran
  - error: scheduler-params
    example: scheduler={type:OneCycle,params:{cycle_min_lr:0,cycle_max_lr:1,cycle_second_step_size:-1}}
    sites: [_initialize_cycle@7410c]
    proof: ran
  - error: out-of-range
    example: scheduler={type:WarmupLR,params:{warmup_num_steps:0}}
    sites: [WarmupLR@1510e]
    proof: ran
  - error: out-of-range
    example: scheduler={type:WarmupCosineLR,params:{total_num_steps:9,warmup_num_steps:0}}
    sites: [WarmupCosineLR@63073]
    proof: ran
  - script: it asks for the last rate before a step
    sites: [get_last_lr@060f1, get_last_lr@afddf, get_last_lr@87795, get_last_lr@36243]
  - script: its number of parameter groups
    sites: [_format_param@1f8dd, _format_param@c4e91]
  runtime/model_checkpointing/config.py:
  - error: invalid-choice
    example: checkpoint.writer.type=slow
    sites: [_validate_config_values@e9e71]
    proof: ran
  runtime/model_checkpointing/data_parallel_writer_factory.py:
  - script: the mpu that it passes
    sites: [_get_expert_data_parallel_config@abfa8]
  - machine: the writers do not divide over its sockets and machines
    sites: [_get_expert_slice_resources@50889, _get_expert_slice_resources@1365f, _get_expert_parallel_write_for_2d@f4f29, _expand_resources@1bc7e, _get_tensor_slice_resources@500de]
  runtime/model_checkpointing/writer_factory.py:
  - internal: one file is written at a time
    sites: [create_writer@d734a]
  runtime/pipe/dualpipev.py:
  - model: a stage's input gets no gradient
    sites: [_exec_send_grads@d3385]
  - script: it builds a DualPipeVModule, whose number of stages the accumulation must reach twice
    sites: [DualPipeVEngine@920aa, DualPipeVEngine@4e309, DualPipeVEngine@c71f1, DualPipeVEngine@dd7d3, DualPipeVEngine@65958]
  runtime/pipe/engine.py:
  - error: model-kind
    example: PIPELINE Z.stage=2
    sites: [PipelineEngine@d16bb]
    proof: ran
  - error: wrong-type
    example: PIPELINE pipeline.pipe_partitioned=1
    sites: [PipelineEngine@3f5b3]
    proof: ran
  - error: wrong-type
    example: PIPELINE pipeline.grad_partitioned=1
    sites: [PipelineEngine@b71b0]
    proof: ran
  - script: its number of stages, which the batch equation counts
    sites: [PipelineEngine@9d573, PipelineEngine@283f0]
  - script: how it calls the pipeline engine
    sites: [PipelineEngine@49820, set_has_attention_mask@efdeb, train_batch@f80f3, _reduce_outputs@71961, _reduce_outputs@5095f, _bcast_pipe_scalar@39a32, _aggregate_total_loss@d46e0,
      _exec_backward_pass@60410, forward@75f37, backward@180b0, step@2bf87, module_state_dict@0dff7, module_state_dict@0cc5d, load_module_state_dict@8503d]
  - data: a batch is no tensor or tuple of tensors
    sites: [_exec_load_micro_batch@5fd44, _exec_load_micro_batch@276e9, _exec_load_micro_batch@27c36]
  - internal: the stages follow one schedule
    sites: [_aggregate_total_loss@ba9de, _aggregate_total_loss@14692, _recv_tensor_meta@daecf, _exec_schedule@29984]
  - model: what its stages pass on
    sites: [_exec_forward_pass@4ff9f, _exec_forward_pass@ef300, _exec_backward_pass@834f5, _send_tensor_meta@a7c79, _send_tensor_meta@c8d0e, _send_tensor_meta@1ddff,
      _send_tensor_meta@993cd, _exec_send_activations@6daa5, _exec_send_grads@7d875, _exec_send_grads@f1edc, _exec_send_grads@2f148, _exec_send_grads@1b4a7, _exec_send_grads@6314e,
      _exec_send_grads@7b730, _exec_recv_activations@b786f, _exec_recv_activations@445b2, _exec_recv_grads@fe9c0]
  - earlier: the elasticity section's own checks refuse the same sizes
    sites: [PipelineEngine@7214a]
  runtime/pipe/module.py:
  - machine: the local rank that the launcher gives
    sites: [PipelineModule@7ddd8]
  - script: the layers, the stages and the partition method of its PipelineModule
    sites: [LayerSpec@965c0, PipelineModule@ec2d5, PipelineModule@eff5e, PipelineModule@89652, _build@fbd69, _find_layer_type@2ee5f, _partition_layers@ca565, _partition_layers@36e07,
      _index_tied_modules@ec521, stage_owner@d421d, stage_owner@e174d, set_checkpoint_interval@31401]
  runtime/pipe/p2p.py:
  - internal: only neighbouring stages exchange tensors
    sites: [init_process_groups@967cc, _is_valid_send_recv@bcd96, send@bb682, recv@199c3]
  runtime/pipe/schedule.py:
  - script: it builds a DualPipeVModule, whose number of stages the accumulation must reach twice
    sites: [DualPipeVSchedule@db3cd]
  - internal: each step belongs to one micro batch
    sites: [_buffer_idx@bcc17, _step_to_micro_batch@3ccc5]
  runtime/pipe/topology.py:
  - script: the topology that it passes
    sites: [get_rank@85c9c, get_rank@5793c, get_coord@a3ff0, _prime_factors@b935d, PipelineParallelGrid@6207e, PipelineParallelGrid@10757, PipelineParallelGrid@4d027,
      PipelineParallelGrid@eace5, _build_p2p_groups@c8cd3, _build_p2p_groups@5c0fe]
  runtime/precision_config.py:
  - error: wrong-type
    example: fp16.loss_scale=true
    sites: [_validate_loss_scale@34ee6]
    proof: ran
  - error: wrong-type
    example: fp16.loss_scale=x
    sites: [_validate_loss_scale@817d1]
    proof: ran
  - error: out-of-range
    example: fp16.loss_scale='inf'
    sites: [_validate_loss_scale@74f6c]
    proof: ran
  - error: out-of-range
    example: fp16.loss_scale=-1
    sites: [_validate_loss_scale@af5aa]
    proof: ran
  - error: wrong-type
    example: fp16.loss_scale_window=true
    sites: [_reject_non_integer_scale_params@5665c]
    proof: ran
  - earlier: no config that trainconf reads holds a number that is not finite
    sites: [_reject_non_integer_scale_params@5fd82]
  - error: wrong-type
    example: fp16.loss_scale_window=x
    sites: [_reject_non_integer_scale_params@e69c2]
    proof: ran
  - error: loss-scale
    example: FP16 fp16.loss_scale_window=0
    sites: [_validate_dynamic_loss_scale_params@12f84]
    proof: ran
  - error: loss-scale
    example: FP16 fp16.min_loss_scale=0
    sites: [_validate_dynamic_loss_scale_params@66172]
    proof: ran
  runtime/quantization/config.py:
  - error: invalid-choice
    example: quantization.subchannel.dx.block_size=48
    sites: [_check_block_size@530cd]
    proof: ran
  - error: subchannel-quantization
    example: quantization.subchannel.dx={block_size:0,format:int8}
    sites: [_check_row_scaling@186f5]
    proof: ran
  - error: subchannel-quantization
    example: quantization.subchannel.dx={block_size:0,hadamard_size:4}
    sites: [_check_row_scaling@80353]
    proof: ran
  - error: subchannel-quantization
    example: quantization.subchannel.dx.hadamard_size=3
    sites: [_check_hadamard_size@f857c]
    proof: ran
  runtime/quantization/subchannel.py:
  - error: expert-parallel
    example: EP BF16 quantization.subchannel.enabled=true EP.use_grouped_mm=true EP.gate_up_impl=fused
    sites: [convert_to_subchannel_quantization@9adf3]
    proof: ran
  - error: expert-parallel
    example: DEEPEP quantization.subchannel.enabled=true EP.overlap_weight_grad=true
    sites: [convert_to_subchannel_quantization@aba1b]
    proof: ran
  - error: expert-parallel
    example: EP BF16 quantization.subchannel.enabled=true EP.use_grouped_mm=true EP.deferred_dw_flush_period=2
    sites: [convert_to_subchannel_quantization@33cfc]
    proof: ran
  - error: expert-parallel
    example: DEEPEP quantization.subchannel.enabled=true EP.row_weighting_impl=activation
    sites: [convert_to_subchannel_quantization@0961f]
    proof: ran
  - error: subchannel-quantization
    example: quantization.subchannel={enabled:true,modules:[]}
    sites: [convert_to_subchannel_quantization@d8f7c]
    proof: ran
  runtime/quantize.py:
  - warning: compression
    example: FP16 CT.weight_quantization={shared_parameters:{enabled:true},different_groups:{all:{modules:[dense],params:{start_bits:4,target_bits:8}}}}
    sites: [compute_quantization@136d7]
    proof: read
  - warning: compression
    example: FP16 CT.weight_quantization={shared_parameters:{enabled:true,quantizer_kernel:true},different_groups:{all:{modules:[dense],params:{start_bits:4,target_bits:2}}}}
    sites: [compute_quantization@40222]
    proof: read
  - warning: compression
    example: FP16 CT.weight_quantization={shared_parameters:{enabled:true,quantization_type:asymmetric},different_groups:{all:{modules:[dense],params:{start_bits:4,target_bits:1}}}}
    sites: [compute_quantization@ded32, compute_quantization@f9b1d]
    proof: read
  - warning: compression
    example: FP16 CT.weight_quantization={shared_parameters:{enabled:true,rounding:stochastic},different_groups:{all:{modules:[dense],params:{start_bits:4,target_bits:1}}}}
    sites: [compute_quantization@e568a, compute_quantization@335de]
    proof: read
  runtime/reflow/engine.py:
  - script: the optimizer and the scheduler that it passes
    sites: [reject_optimizer_without_reflow@d0a78, maybe_remap_client_optimizer@12207, maybe_remap_client_optimizer@285db, maybe_remap_client_optimizer@ac7e9]
  - error: reflow
    example: REFLOW optimizer.type=Adagrad
    sites: [maybe_remap_client_optimizer@3229c]
    proof: ran
  runtime/reflow/ready_batch.py:
  - internal: it passes another failure on
    sites: [run@cba56]
  runtime/reflow/reflow_cpu_adam.py:
  - error: reflow
    example: REFLOW optimizer.params.fp32_optimizer_states=false
    sites: [ReflowCPUAdam@398cf]
    proof: ran
  - script: it steps the optimizer itself
    sites: [step@979a6]
  - internal: the partitions lie in host memory
    sites: [step_state_halfgrad@19313]
  runtime/reflow/reflow_cpu_lion.py:
  - error: reflow
    example: REFLOW optimizer={type:Lion,params:{fp32_optimizer_states:false}}
    sites: [ReflowCPULion@109e2]
    proof: ran
  - script: it steps the optimizer itself
    sites: [step@40454]
  - internal: the partitions lie in host memory
    sites: [step_state_halfgrad@ba51a]
  runtime/reflow/reflow_stage3.py:
  - model: it keeps weights in fp32
    sites: [ReflowOptimizer_Stage3@25061]
  - machine: threads cannot be pinned
    sites: [_setup_optimizer_workers@d9574]
  - earlier: the config's own checks demand offload
    sites: [_configure_offloading@67578]
  - internal: the optimizer has its kernel
    sites: [_bucketwise_chunk_update_worker@10b4b]
  - script: it reads or sets gradients, or offloads states
    sites: [get_fp32_grad_for_param@ac5e9, set_fp32_grad_for_param@b333a, set_local_grad_for_param@650ac, _update_full_gradient_partition@1163f, get_fp32_grad_partitions@8e4f4,
      offload_states@cf15f]
  - error: reflow
    example: REFLOW managed_gradient_accumulation=false
    sites: [finalize_gradient_accumulation_boundary@b9b93]
    proof: read
  - internal: it passes on the failure of a worker thread or of another rank
    sites: [destroy@60144, _check_bucketwise_worker_error@aa1a7, _check_bucketwise_worker_error@74bbe, _check_bucketwise_worker_error@a2536, _copy_ready_ranges@c0102,
      step@b6c86, _copy_pinned_master_to_device@754bc, get_local_fp32_grad_for_param@50cc2, set_local_grad_for_param@cd9a7, update_fp32_grad_for_param_vectorized@5ce42,
      checkpoint_event_prologue@0b383, checkpoint_event_prologue@dc4c0, state_dict@8aa33, get_lean_optimizer_state@0780f, get_full_hp_param@5b82f, get_full_hp_param@4e169,
      _get_fp32_opt_state_partition@9f695]
  runtime/reflow/reflow_utils.py:
  - machine: the cores that each rank may use
    sites: [physical_cpu_groups@fd4f9, _isolate_rank_cpu_sets@4d74c, _isolate_rank_cpu_sets@2dca2]
  runtime/sparse_tensor.py:
  - model: the gradients of its embeddings
    sites: [SparseTensor@1fee2, add@839d2]
  runtime/superoffload/superoffload_stage3.py:
  - machine: the device is not NVIDIA's
    sites: [_validate_superoffload_accelerator@33b97]
  - error: super-offload
    example: SUPER optimizer.type=Lion
    sites: [_cpu_adam_settings@fedcc]
    proof: ran
  - machine: the worker does not answer in time
    sites: [_wait_for_async_operations@a94c3, _wait_for_single_async_result@07d7f]
  runtime/superoffload/superoffload_utils.py:
  - error: super-offload
    example: SUPER OFFLOAD.cpuadam_cores_perc=0
    sites: [SuperOffloadCPUOptimizer@a7deb]
    proof: ran
  - internal: the worker answers in order
    sites: [get_result@0224d]
  - machine: the worker has failed
    sites: [async_step@1a2da, _request@e0b39, get_result@beed6]
  runtime/swap_tensor/aio_config.py:
  - machine: GPUDirect Storage needs an NVIDIA device
    sites: [get_aio_config@ef4ee]
  runtime/swap_tensor/async_swapper.py:
  - earlier: a buffer_count that leaves none for the gradients fails when the optimizer is built
    sites: [_swap_out_tensor@b7050, _allocate_buffer@992ff, _allocate_buffer@20f13]
  - machine: a write fails
    sites: [_wait_for_swap_complete@1a645]
  - internal: each buffer is free, ready or being written
    sites: [add_buffers@25480, add_buffers@e9056, add_buffers@df5a5, _swap_out_tensor@ddd3e, _swap_out_tensor@f0175, _allocate_buffer@9402b, _flush_buffers_until_complete@5fa1e,
      _flush_buffers_until_complete@5b753, _flush_buffers_until_complete@24ed4, _wait_for_swap_complete@c8ccd, _wait_for_swap_complete@aa275, _get_buffer@38437]
  - internal: the buffers are pinned
    sites: [add_buffers@290ac]
  runtime/swap_tensor/optimizer_utils.py:
  - machine: a transfer fails
    sites: [_writeback_gradients@21672, _swap_in_fp16_params@bc572, _swap_out_unpinned_tensors@f7576, _swap_in_fp16_params@ec682]
  - model: a sub-group is larger than the buffers of offload_param, under fast_init
    sites: [_initialize_from_swapped_fp16_params@c6bc0, _swap_out_fp16_params@aa89c]
  - earlier: a buffer_count of 0 fails when the buffers are made
    sites: [_initialize_parameters@21d58]
  - internal: tensors, paths and buffers come in equal numbers
    sites: [get_swap_gradient_buffers@6c199, is_swappable_tensor@a11e8, _initialize_from_swapped_fp16_params@18b4f, _initialize_from_swapped_fp16_params@80bf6, _initialize_from_swapped_fp16_params@88628,
      _initialize_from_swapped_fp16_params@8c588, _swap_in_fp16_params@1735c, _swap_in_fp16_params@cc27d, _swap_out_fp16_params@9da27, _initialize_parameters@a0e58,
      _get_swap_paths@797aa, _create_param_swap_info@a8212]
  - internal: the buffers are pinned
    sites: [_initialize_from_swapped_fp16_params@6bb8d]
  - internal: a parameter is registered once
    sites: [_create_param_swap_info@e7356]
  runtime/swap_tensor/partitioned_optimizer_swapper.py:
  - error: swap-buffers
    example: NVME OFFLOAD.buffer_count=3
    sites: [swap_in_optimizer_state@b339a]
    proof: ran
  - machine: a transfer fails
    sites: [_swap_out_optimizer_state@2305f, _swap_in_pinned_gradients@8ad8d, writeback_optimizer_state_and_gradients@f541b]
  - internal: the buffers were sized for this sub-group
    sites: [_swap_in_parameter@d45a3, _swap_in_gradients@1f531, _swap_in_gradients@57cff]
  - internal: the buffers are pinned
    sites: [_swap_in_gradients@7716b]
  runtime/swap_tensor/partitioned_param_swapper.py:
  - warning: swap-buffers
    example: NVME_PARAMS Z.offload_param.buffer_count=1
    sites: [swap_in@0a3c0]
    proof: ran
  - model: it reads more tensors at one time than there are buffers
    sites: [swap_into_buffer@b7673]
  - error: swap-buffers
    example: NVME_PARAMS Z.offload_param.buffer_count=0
    sites: [get_buffer@24da9]
    proof: ran
  - error: swap-buffers
    example: NVME_PARAMS Z.offload_param.buffer_size=1000
    sites: [get_buffer@7bd3b]
    proof: ran
  - machine: a transfer fails
    sites: [synchronize_writes@4295e, synchronize_reads@a62af]
  - internal: each swapped parameter has one path, and at most one buffer
    sites: [swappable_tensor@eca0c, swappable_tensor@a82de, _get_swap_paths@c2db8, _get_swap_buffers@3c928, _track_numel@16984, _allocate_and_return_buffers_for_swap_in@4b52a,
      _allocate_and_return_buffers_for_swap_in@28e3e, _allocate_and_return_buffers_for_swap_in@d86d5, remove_partition_and_release_buffers@74691, swap_out_and_release@ee0db,
      swap_in@fafff, swap_into_buffer@b608b, swap_out_partitioned_params@e9098, swap_out_partitioned_params@7ea2d, swap_out_partitioned_params@c7626, swap_out_partitioned_params@88e14]
  - error: swap-buffers
    example: NVME_PARAMS Z.offload_param.buffer_size=1000
    sites: [get_buffer@63d87]
    proof: ran
  runtime/swap_tensor/pipelined_optimizer_swapper.py:
  - machine: a transfer fails
    sites: [wait@75321]
  - warning: swap-buffers
    example: NVME OFFLOAD.pipeline_read=true Z.sub_group_size=300000
    sites: [_swap_out_optimizer_state@5d5cc]
    proof: ran
  - warning: swap-buffers
    example: NVME OFFLOAD.pipeline_write=true OFFLOAD.buffer_count=7 Z.sub_group_size=300000
    sites: [_swap_in_optimizer_state@0594f]
    proof: ran
  - internal: sub-groups are swapped in order
    sites: [wait@37f3c, swap_in_optimizer_state@37fd8, swap_in_optimizer_state@3690e, swap_in_optimizer_state@9aee6, swap_in_optimizer_state@55c4e, swap_out_optimizer_state@fe45b,
      swap_out_optimizer_state@862e9, writeback_optimizer_state_and_gradients@d23aa, _swap_out_optimizer_state@784a3, _swap_out_optimizer_state@46d44]
  runtime/swap_tensor/utils.py:
  - machine: a transfer fails
    sites: [swap_in_tensors@cf0f6, swap_out_tensors@7526e, swap_out@03e05, swap_in@4f7ef]
  - internal: a buffer is pinned, large enough, and freed once
    sites: [allocate_tensor@939f4, allocate_tensor@9cf82, SwapBufferPool@b22ef, swap_out@093a1, swap_in@6e302, allocate@f3c5f, allocate@67ada, free@a352b, get_sized_buffer@3fd1a]
  - internal: the buffers are pinned
    sites: [SwapBufferPool@b1ba7]
  - internal: a place in a buffer is given out once
    sites: [allocate_tensor@5c98d]
  runtime/tensor_parallel/init_utils.py:
  - script: the path that it passes names no file
    sites: [load_ds_config@b6082, load_ds_config@e25eb]
  - script: it calls tp_model_init with other values than the config has
    sites: [record_tp_model_init_args@3075a, record_tp_model_init_args@5dfdf, record_tp_model_init_args@ceaae, merge_tp_model_init_into_config@3b3cd, merge_tp_model_init_into_config@22813,
      merge_tp_model_init_into_config@f0790, merge_tp_model_init_into_config@7098d, merge_tp_model_init_into_config@372dc, merge_tp_model_init_into_config@0eb00,
      merge_tp_model_init_into_config@2ef36, merge_tp_model_init_into_config@9384b]
  runtime/torch_autocast.py:
  - error: precision-conflict
    example: torch_autocast.enabled=true Z.zero_quantized_weights=true
    sites: [_validate_auto_cast_settings@897d0]
    proof: ran
  - error: precision-conflict
    example: torch_autocast={enabled:true,lower_precision_safe_modules:[Linear]}
    sites: [init_autocast_params@20cb4]
    proof: ran
  runtime/utils.py:
  - model: a group of its weights mixes dtypes
    sites: [get_only_unique_item@8a835]
  - machine: the release of torch
    sites: [count_used_parameters_in_backward@1fd76]
  - internal: the helpers get tensors that belong together
    sites: [check@e5862, from_meta@da6b2, from_meta@ee1da, from_meta@d53f3, get_global_norm_of_tensors@c4c31, get_global_norm_of_tensors@ab755, all_gather_dp_groups@9bec7,
      count_used_parameters_in_backward@631d8]
  - internal: it passes another failure on
    sites: [_has_inf_or_nan@4c83e]
  runtime/zenflow/engine.py:
  - machine: the release of torch
    sites: [configure_zenflow@eea86]
  - error: zenflow
    example: ZENFLOW ZENFLOW.select_strategy=auto
    sites: [configure_zenflow@452a8]
    proof: ran
  - error: zenflow
    example: ZENFLOW ZENFLOW.select_interval=auto
    sites: [configure_zenflow@69342]
    proof: ran
  - error: zenflow
    example: ZENFLOW ZENFLOW.select_interval=1
    sites: [configure_zenflow@66c9b]
    proof: ran
  runtime/zenflow/engine_stage3.py:
  - earlier: the engine checks the same intervals
    sites: [configure_zenflow@6157e, configure_zenflow@f6ced, configure_zenflow@5b13f]
  - error: zenflow
    example: ZENFLOW Z.stage=3 ZENFLOW.offload=true Z.overlap_comm=false
    sites: [_initialize_zenflow_stage3_epilogue@fdb9e]
    proof: ran
  - machine: the worker has failed
    sites: [wait_last_update_and_copy@6f01c]
  - internal: the worker answers in order
    sites: [wait_last_update_and_copy@ccf1b]
  runtime/zenflow/zenflow_config.py:
  - error: invalid-choice
    example: ZENFLOW ZENFLOW.select_strategy=steps
    sites: [validate_fields@3f747]
    proof: ran
  - error: zenflow
    example: ZENFLOW ZENFLOW.select_interval=often
    sites: [validate_fields@09a4b]
    proof: ran
  - error: zenflow
    example: ZENFLOW ZENFLOW.update_interval=often
    sites: [validate_fields@c377e]
    proof: ran
  - error: zenflow
    example: ZENFLOW ZENFLOW.update_interval=0
    sites: [validate_fields@8a6ff]
    proof: ran
  - earlier: pydantic has converted the value
    sites: [validate_fields@eba44, validate_fields@f4b51]
  runtime/zenflow/zenflow_stage_1_and_2.py:
  - error: zenflow
    example: ZENFLOW ZENFLOW.offload=true
    sites: [ZenFlowZeroOptimizer@b3d6d]
    proof: ran
  - error: zenflow
    example: ZENFLOW ~Z.offload_optimizer
    sites: [_configure_zenflow@0a7de]
    proof: ran
  - earlier: the engine checks the same intervals
    sites: [_configure_zenflow@bd57d, _configure_zenflow@20a14, _configure_zenflow@db266]
  - machine: the worker has failed
    sites: [_wait_for_optimizer_process@e5222]
  - internal: each gradient belongs to a rank's partition
    sites: [average_tensor@39732, async_inplace_copy_grad_to_fp32_buffer_from_gpu@88bc4]
  - internal: the worker answers in order
    sites: [wait_last_update_and_copy@37d9f]
  runtime/zenflow/zenflow_utils.py:
  - machine: the worker does not start
    sites: [start_optimizer_process@f8c7a]
  - internal: the worker answers in order
    sites: [start_optimizer_process@de2e7]
  runtime/zero/config.py:
  - error: gradient-norm
    example: Z.stage=3 Z.compute_grad_norm=false
    sites: [compute_grad_norm_valid@66e45]
    proof: ran
  - error: offload-stage
    example: OFFLOAD OFFLOAD.ratio=0.5
    sites: [offload_ratio_check@030af]
    proof: ran
  - error: reflow
    example: REFLOW Z.stage=2
    sites: [reflow_compat_check@2258e]
    proof: ran
  - error: reflow
    example: REFLOW ~Z.offload_optimizer
    sites: [reflow_compat_check@23d93]
    proof: ran
  - error: reflow
    example: REFLOW OFFLOAD.ratio=0.5
    sites: [reflow_compat_check@fbc48]
    proof: ran
  - error: reflow
    example: REFLOW ZENFLOW
    sites: [reflow_compat_check@587f0]
    proof: ran
  - error: reflow
    example: REFLOW OFFLOAD.super_offload=true
    sites: [reflow_compat_check@c8e8c]
    proof: ran
  runtime/zero/leaf_module_config.py:
  - error: wrong-type
    example: Z.leaf_module=x
    sites: [_coerce_container_types@83cfb]
    proof: ran
  runtime/zero/mics.py:
  - script: it builds its model without zero.MiCS_Init, or passes that the wrong arguments
    sites: [MiCS_Init@ee887, MiCS_Init@97d5b, MiCS_Optimizer@1d915]
  - script: it offloads gradients under zero.MiCS_Init
    sites: [allreduce_mics_shard_grads@46a89]
  - internal: a parameter is partitioned, in flight or available, and its partitions add up
    sites: [wait@3f40e, MiCS_Init@2f37f, _pre_all_gather@0ce63, _flat_all_gather_with_coalescing_manager@a4db9, _hierarchical_all_gather_params@ba75d]
  runtime/zero/mics_utils.py:
  - script: the mpu that it passes
    sites: [create_mics_comm_groups@5602c, _generate_mics_config@9885a]
  - machine: a hierarchical gather needs a shard that spans whole machines
    sites: [create_mics_comm_groups@991ef, create_mics_comm_groups@39dd0]
  - error: parallel-size
    example: Z.stage=3 Z.mics_shard_size=2
    sites: [_generate_mics_config@33866]
    proof: ran
  - internal: the groups tile the world
    sites: [create_mics_comm_groups@b7239, create_mics_comm_groups@c7675, create_mics_comm_groups@3299b, create_mics_comm_groups@edefb, create_mics_comm_groups@b0812,
      create_mics_comm_groups@7afe3]
  runtime/zero/muon/muon_optimizer.py:
  - machine: the kernel of Adam cannot be built
    sites: [MuonWithAuxAdam@6a105]
  runtime/zero/muon/original_muon.py:
  - error: optimizer-params
    example: optimizer={type:Muon,params:{ns_method:fast}}
    sites: [MuonWithAuxAdam@14196]
    proof: ran
  - model: the shapes of its attention weights
    sites: [_per_head_orthogonalize@fd08b, _per_head_orthogonalize@ff88c]
  - internal: the engine gives Muon matrices alone, in groups with every setting
    sites: [zeropower_via_newtonschulz5@58690, zeropower_via_gram_newtonschulz@1d413, MuonWithAuxAdam@69e21, MuonWithAuxAdam@f2bfb, MuonWithAuxAdam@9a4e6]
  - script: it builds another of Muon's classes
    sites: [Muon@6fb35, SingleDeviceMuonWithAuxAdam@0901f, SingleDeviceMuonWithAuxAdam@872b3, SingleDeviceMuonWithAuxAdam@80be9, SingleDeviceMuonWithAuxAdam@9b653]
  - script: the keys of the parameter groups that it gives Muon
    sites: [MuonWithAuxAdam@62456, MuonWithAuxAdam@ec700, SingleDeviceMuonWithAuxAdam@906b8, SingleDeviceMuonWithAuxAdam@26ea7]
  runtime/zero/parameter_offload.py:
  - script: it holds a parameter gathered
    sites: [partition_all_parameters@05d49]
  runtime/zero/partition_parameters.py:
  - script: what it passes to zero.Init, GatheredParameters and register_external_parameter
    sites: [register_external_parameter@1263d, unregister_external_parameter@c4f66, unregister_external_parameter@94aeb, InsertPostInitMethodToModuleSubClasses@64fce,
      Init@97333, Init@dabc7, Init@932d7, __enter__@3c708, _exit@521d0, _exit@321c4]
  - model: it uses a parameter outside the module that owns it
    sites: [free_param@0337e, free_param@6b5a5]
  - earlier: the config's own checks have run, and its device replaces the script's
    sites: [_set_dtype@ce101, _validate_remote_device@fb076, _validate_remote_device@8489d]
  - error: nvme-path
    example: NVME_PARAMS ~Z.offload_param.nvme_path
    sites: [_validate_remote_device@bf933]
    proof: ran
  - model: a layer mixes dtypes, or frozen and trained weights that are stored differently
    sites: [_all_gather_dtype@afce9, all_gather_coalesced@b8289, all_gather_coalesced@9e292]
  - internal: a parameter is partitioned, in flight or available, and its partitions add up
    sites: [NoGatherHandle@5c5c6, NoGatherCoalescedHandle@87900, wait@bf942, AllGatherHandle@1f9ed, AllGatherCoalescedHandle@f16f9, wait@441ae, AllReduceCoalescedHandle@32765,
      wait@a3496, _no_gather_coalesced@fa200, Init@e420d, all_gather_coalesced@b5111, _ensure_availability_of_partitioned_params@a13d4, _ensure_availability_of_partitioned_params@9fd42,
      _partition_param@fbd0b, _partition_param_sec@732e4, _allgather_param@c67c7, _reduce_scatter_gradients@75c7e, _partition_gradient@ebd55, _partition_gradient@52290]
  - model: a partition's size is no multiple of 8
    sites: [quantize@e1145, quantize@0bdc5, quantize@992ae]
  - model: a layer mixes dtypes
    sites: [_all_gather_dtype@a32b2]
  - script: how it uses GatheredParameters
    sites: [__exit__@26cdd, __exit__@c12d2]
  - earlier: the config's own checks have run
    sites: [_set_dtype@8000d]
  runtime/zero/partitioned_param_coordinator.py:
  - model: it runs its modules in another order than was traced
    sites: [_fetch_sub_module_impl@aa695, _fetch_sub_module_impl@48a80, release_sub_module@76ef6, release_and_reset_all@038a9, fetch_sub_module@70379, fetch_sub_module@ac3e2]
  - internal: the trace and each parameter are in the state that the step expects
    sites: [__setitem__@20d77, __setitem__@33cae, _invalidate_trace@2a196, record_module@7e84e, record_parameters@6e9e0, __all_gather_params_@0e3b5, __params_to_release@f41a3]
  runtime/zero/partitioned_param_profiler.py:
  - internal: an event is started before it is stopped
    sites: [stop_event@e2b32]
  runtime/zero/stage3.py:
  - machine: there is no device, or torch is too old
    sites: [DeepSpeedZeroOptimizer_Stage3@e74c1, create_reduce_and_remove_grad_hooks@187c8]
  - error: master-weights
    example: Z.stage=3 BF16 bf16.bf16_master_weights_and_grads=true
    sites: [_enforce_optimizer_offload@49f0a]
    proof: ran
  - error: zenflow
    example: ZENFLOW Z.stage=3 OFFLOAD.ratio=0.5 zero_allow_untested_optimizer=true
    sites: [DeepSpeedZeroOptimizer_Stage3@f1ba2]
    proof: ran
  - error: offload-stage
    example: Z.stage=3 OFFLOAD OFFLOAD.ratio=0.5 optimizer.params.bias_correction=false
    sites: [DeepSpeedZeroOptimizer_Stage3@07183]
    proof: ran
  - error: incompatible-features
    example: Z.stage=3 optimizer.type=Muon
    sites: [DeepSpeedZeroOptimizer_Stage3@2844b]
    proof: ran
  - error: incompatible-features
    example: Z.stage=3 optimizer.type=Muon Z.reduce_scatter=false Z.zero_quantized_gradients=true
    sites: [DeepSpeedZeroOptimizer_Stage3@0487d]
    proof: ran
  - error: zero-setting
    example: Z.stage=3 Z.reduce_scatter=false Z.zero_quantized_gradients=true
    sites: [DeepSpeedZeroOptimizer_Stage3@2bd76]
    proof: ran
  - earlier: the config allows only these three dtypes
    sites: [DeepSpeedZeroOptimizer_Stage3@ef99c]
  - error: gradient-scaling
    example: Z.stage=3 gradient_predivide_factor=2
    sites: [DeepSpeedZeroOptimizer_Stage3@43243]
    proof: ran
  - error: gradient-scaling
    example: Z.stage=3 prescale_gradients=true
    sites: [DeepSpeedZeroOptimizer_Stage3@8248c]
    proof: ran
  - script: the settings of its parameter groups
    sites: [_create_fp16_partitions_with_defragmentation@c4a76, _sync_backup_optimizer_group@4ed03]
  - model: its weights mix dtypes under parameter offload
    sites: [_create_fp16_partitions_with_defragmentation@8812d]
  - error: expert-parallel
    example: TP EP Z.stage=3 OFFLOAD optimizer.type=Muon Z.reduce_scatter=false
    sites: [configure_autoep_folding_tp_gradient_reduction@203c9]
    proof: ran
  - model: a gradient is computed twice in one backward pass, or for a weight that is not gathered
    sites: [__reduce_and_partition_ipg_grads@fc35c, __reduce_and_partition_ipg_grads@3ada7]
  - script: it quantizes frozen weights, sets weights or gradients, or offloads states
    sites: [quantize_dstensor@ec8f6, set_full_hp_param@18a8a, set_local_grad_for_param@0b04e, set_local_hp_param@72401, set_local_hp_param@0570b, offload_states@388a5,
      offload_states@960c0]
  - earlier: the engine does not pass elastic_checkpoint to stage 3
    sites: [state_dict@b0735, load_state_dict@1974b]
  - checkpoint: it is missing, incomplete, or from another model or layout
    sites: [load_module_only_nvme_checkpoint@dbdd0, load_module_only_nvme_checkpoint@40573, load_module_only_nvme_checkpoint@a029b, load_module_only_nvme_checkpoint@8c12a,
      load_module_only_nvme_checkpoint@931b2, _rigid_load_state_dict@80f14, load_hp_checkpoint_state_from_checkpoint_dir_stage3@783e1, load_hp_checkpoint_state_from_checkpoint_dir_stage3@0dff8,
      load_module_checkpoint_state_from_checkpoint_dir_stage3@9bdcc, load_module_checkpoint_state_from_checkpoint_dir_stage3@1b8ab, load_hp_checkpoint_state@1dadd,
      load_hp_checkpoint_state@e84ac, load_hp_checkpoint_state@c0cd3, _slice_autoep_universal_expert_param@9bb8b, _slice_autoep_universal_expert_param@fef57, _slice_autoep_universal_expert_param@c3f5d,
      _slice_autoep_universal_expert_param@380e0]
  - internal: sub-groups, their buffers and their process groups match
    sites: [_assert_same_partition_group@2e40a, _autoep_expert_parallel_group@ce8af, _autoep_expert_parallel_group@7033a, _move_to_flat_buffer@d2ff5, _create_fp16_partitions_with_defragmentation@68623,
      _create_fp16_partitions_with_defragmentation@920b0, _swap_in_sub_group_to_flat_buffer@dee16, _create_fp32_partitions@6883f, _partitioned_params_swap_out@28832,
      _partitioned_buffers_all_gather@4295e, _partitioned_buffers_all_gather@e08f2, get_partition_info@ec921, _prepare_fp32_grad_for_sub_group@075e7, _optimizer_states_and_gradient_swap_in@69dc8,
      _optimizer_states_and_gradient_swap_out@acfcf, _partitioned_params_swap_out@65efc, _partitioned_buffers_all_gather@61651, _partitioned_buffers_all_gather@c1ab3]
  - model: its weights mix dtypes or devices
    sites: [defragment@d8971, defragment@2d95b]
  - internal: it passes another failure on
    sites: [_has_inf_or_nan@e0330]
  - script: it calls offload_states
    sites: [offload_states@beebd]
  - model: a gradient is computed twice in one backward pass, or a leaf module has no input that needs one
    sites: [forward_post_hook@5e481, __reduce_and_partition_ipg_grads@5bf95]
  runtime/zero/stage_1_and_2.py:
  - error: gradient-norm
    example: Z.compute_grad_norm=false
    sites: [DeepSpeedZeroOptimizer@a2411]
    proof: ran
  - error: gradient-norm
    example: Z.compute_grad_norm=false gradient_clipping=0 ZENFLOW
    sites: [DeepSpeedZeroOptimizer@99e07]
    proof: ran
  - error: gradient-norm
    example: Z.compute_grad_norm=false gradient_clipping=0 OFFLOAD
    sites: [DeepSpeedZeroOptimizer@1644c]
    proof: ran
  - machine: there is no device
    sites: [DeepSpeedZeroOptimizer@6392b]
  - error: master-weights
    example: ZENFLOW bf16.bf16_master_weights_and_grads=true
    sites: [_enforce_cpu_offload@6e9a1]
    proof: ran
  - earlier: the config allows only these three dtypes, and only fp16 gets a loss scale
    sites: [DeepSpeedZeroOptimizer@1023f, DeepSpeedZeroOptimizer@9435d, DeepSpeedZeroOptimizer@6eaa6]
  - error: gradient-scaling
    example: gradient_predivide_factor=2
    sites: [DeepSpeedZeroOptimizer@7053b]
    proof: ran
  - error: gradient-scaling
    example: prescale_gradients=true
    sites: [DeepSpeedZeroOptimizer@aa1f1]
    proof: ran
  - error: zero-setting
    example: Z.allgather_bucket_size=4097
    sites: [DeepSpeedZeroOptimizer@ff01e]
    proof: ran
  - error: expert-parallel
    example: EP Z.contiguous_gradients=false
    sites: [_configure_moe_settings@aea24]
    proof: ran
  - error: expert-parallel
    example: EP Z.reduce_scatter=false
    sites: [_configure_moe_settings@f4fff]
    proof: ran
  - error: expert-parallel
    example: EP ~optimizer run.client_optimizer=true
    sites: [_configure_moe_settings@5e5c3]
    proof: ran
  - script: the parameter groups of its optimizer
    sites: [_configure_moe_settings@be56d, state_dict@6b512]
  - model: a weight gets its gradient twice in one backward pass, or none
    sites: [reduce_independent_p_g_buckets_and_remove_grads@1ec14, complete_grad_norm_calculation_for_cpu_offload@c0285, reduce_ipg_grads@f61c5]
  - checkpoint: it is incomplete, or from another layout or release
    sites: [_expand_unpadded_flat_group@b53cc, _expand_unpadded_flat_group@82689, _redistribute_unpadded_partition@3630d, _restore_step_from_elastic_checkpoint@cb48e,
      _restore_step_from_elastic_checkpoint@42b06, _load_global_state@135b9, _load_global_state@1ae1a, _load_global_state@34f46, _load_legacy_checkpoint@eea43, _load_legacy_checkpoint@01108]
  - internal: partitions, buckets and process groups match
    sites: [DeepSpeedZeroOptimizer@514aa, _configure_moe_settings@15449, _configure_moe_settings@6541e, initialize_gradient_partition@2ddc9, reduce_independent_p_g_buckets_and_remove_grads@457b0,
      average_tensor@5890e, get_grad_position@b6bd0, async_inplace_copy_grad_to_fp32_buffer_from_gpu@0ba0f, _get_param_group_idx@d06dd, reduce_ipg_grads@25385, reduce_ipg_grads@5579a,
      get_partition_info@1bebc, get_flat_partition@9838a, _get_flat_partition_unpadded@7376a, scaled_global_norm@e8473, step@311bd, step@bd23e, reduce_ipg_grads@6b035,
      reduce_ipg_grads@d2ccf]
  - error: gradient-scaling
    example: gradient_predivide_factor=2
    sites: [DeepSpeedZeroOptimizer@21e43]
    proof: ran
  - error: gradient-scaling
    example: prescale_gradients=true
    sites: [DeepSpeedZeroOptimizer@b2875]
    proof: ran
  - error: master-weights
    example: FP16 fp16.fp16_master_weights_and_grads=true
    sites: [DeepSpeedZeroOptimizer@bfbf6]
    proof: ran
  runtime/zero/utils.py:
  - script: the size of a group that it asks for
    sites: [_initialize_parameter_parallel_groups@2edf8]
  - model: its ranks run different modules
    sites: [assert_lst_len_same_as_other_ranks@34903, assert_ints_same_as_other_ranks@d1a36]
  - model: its weights mix dtypes or devices
    sites: [defragment@61d92, defragment@1ada6]
  runtime/zero/weight_quantizer.py:
  - model: a partition's size is no multiple of 8
    sites: [quantize@4b28d, quantize@d52c7, quantize@09dc5]
  sequence/cross_entropy.py:
  - machine: the Liger kernels are missing
    sites: [_load_liger_vocab_ce@99fd4]
  - data: a label is outside the vocabulary
    sites: [vocab_parallel_cross_entropy@316a7]
  - model: it has no loss_function to replace
    sites: [_set_vocab_parallel_loss@aad86, _set_vocab_parallel_loss@e8855, _set_vocab_parallel_loss@2602c]
  - internal: the shards of the vocabulary tile it
    sites: [_validate_vocab_shard_bounds@fdb48, _validate_vocab_shard_bounds@be6a4, _validate_vocab_shard_bounds@da095, _validate_vocab_shard_bounds@509c7, _resolve_vocab_metadata@12cbf,
      vocab_parallel_cross_entropy@1eed3, _resolve_metadata_once@21b91]
  - script: the labels and options that it passes to the loss, and how often it runs backward
    sites: [guard_backward@4c277, vocab_parallel_cross_entropy@d9fdb, vocab_parallel_cross_entropy@fb054, vocab_parallel_cross_entropy@a1de3, vocab_parallel_cross_entropy@7d69f,
      vocab_parallel_cross_entropy@e7340, vocab_parallel_cross_entropy@ce7ec, vocab_parallel_cross_entropy@5b86c, vocab_sequence_parallel_cross_entropy@909bc, vocab_sequence_parallel_cross_entropy@a01fe,
      vocab_sequence_parallel_cross_entropy@d1d80, __call__@c437b]
  sequence/linear_cross_entropy.py:
  - data: a label is outside the vocabulary
    sites: [vocab_parallel_linear_cross_entropy@7edea]
  - model: it scales or caps its logits
    sites: [_reject_logit_postprocessing@d568d]
  - script: the labels and options that it passes to the loss
    sites: [vocab_parallel_linear_cross_entropy@165fb, vocab_parallel_linear_cross_entropy@35506, vocab_parallel_linear_cross_entropy@c936b, vocab_parallel_linear_cross_entropy@58c8e,
      vocab_parallel_linear_cross_entropy@1ab66, __call__@15ebe]
  utils/groups.py:
  - error: parallel-size
    example: Z.stage=3 Z.zero_hpz_partition_size=2 run.world_size=3
    sites: [_ensure_divisibility@74046]
    proof: ran
  - error: expert-parallel
    example: EP MESH use_data_before_expert_parallelism=true
    sites: [_create_expert_and_data_parallel@86694]
    proof: ran
  - note: quantized-gradients
    example: Z.zero_quantized_gradients=true run={world_size:3,stand_ins:[two_devices]}
    sites: [_get_local_all_to_all_group@e30e1]
    proof: ran
  - machine: torch cannot split the device mesh, and the fallback fails
    sites: [_init_tp_groups_with_new_group@32f76, _init_tp_groups_with_new_group@96ea6, _init_tp_groups_with_new_group@20187, _init_tp_mesh_device@6c73b]
  - internal: the branch itself implies it
    sites: [_get_local_all_to_all_group@89f2e, _get_local_all_to_all_group@994d7]
  - script: it builds groups itself, or a second engine
    sites: [initialize@0bea5, _check_existing_tp_groups@dd77d, _create_zero_param_parallel_group@f96eb]
  - script: it asks for a group that has not been built
    sites: [get_tensor_model_parallel_group@967e9, get_model_parallel_group@671bf, get_data_parallel_group@dc00d, _create_model_parallel@72ca3, _create_expert_and_data_parallel@8e581,
      _create_expert_data_and_model_parallel@b2939, _get_max_expert_size@9ad1d, _get_expert_parallel_group@24a7f, _get_expert_parallel_group_ranks@0729a, _get_expert_data_parallel_group@e5520,
      _get_expert_data_parallel_group_ranks@c2c22, _get_expert_data_parallel_group_table@8341a, _clone_world_group@39e5f, _get_local_all_to_all_group@b04ed, _get_data_parallel_group@8ce76,
      _get_data_parallel_group_ranks@c16f4, _get_broadcast_src_rank@fa583, _get_expert_broadcast_src_rank@f9175, _get_expert_parallel_world_size@28022, _get_expert_data_parallel_world_size@63933,
      _get_expert_parallel_rank@3987e, _get_expert_parallel_src_rank@b75cc, _get_expert_data_parallel_rank@48047, _get_data_parallel_world_size@c88d8, _get_data_parallel_rank@98515,
      _get_sequence_parallel_world_size@12a1c, _get_sequence_parallel_group@7a64a, _create_zero_param_parallel_group@992f2]
  utils/logging.py:
  - error: invalid-choice
    example: log_level=loud
    sites: [get_log_level_from_string@ebc13]
    proof: ran
  - script: what it passes to the logging helpers
    sites: [create_logger@ce9ee, should_log_le@74780, should_log_le@89832]
  utils/pin_memory.py:
  - machine: pinned memory is not to be had, or its variable is set wrongly
    sites: [NativePinnedMemory@013d7, _device_registration_enabled@ccf58]
  utils/timer.py:
  - machine: psutil is missing
    sites: [ThroughputTimer@40b47, ThroughputTimer@24ce4]
  - script: it runs forward and backward passes out of turn while they are timed
    sites: [start@9a7d1, stop@0b816]
  - internal: the engine passes a share and a divisor that are in range
    sites: [log@0e180, get_mean@2e68c, trim_mean@de04e]
  utils/z3_leaf_module.py:
  - script: it names leaf modules itself; names from the config may be absent
    sites: [_do_set_z3_leaf_modules@2c226, _do_set_z3_leaf_modules@d59b5, set_z3_leaf_modules_by_name@2b4f5, set_z3_leaf_modules_by_suffix@cd4e5]
  - script: it names leaf modules itself
    sites: [_do_set_z3_leaf_modules@68673]
