"""The types that are not read, by the reason. Any other that cannot be read stops the generator."""

REASONS = {
    "They are encoders, or have one": """
        bart bert bert-generation big_bird bigbird_pegasus blenderbot blenderbot-small blip blip-2 camembert
        data2vec-text electra ernie evolla florence2 git instructblip instructblipvideo kosmos-2 kosmos-2.5
        marian mbart megatron-bert musicgen musicgen_melody mvp pegasus pix2struct plbart pp_formulanet
        prophetnet reformer rembert roberta roberta-prelayernorm roc_bert roformer t5gemma2 trocr udop
        vision-encoder-decoder whisper xlm xlm-roberta xlm-roberta-xl xlnet xmod
    """,
    "They are not trained on the next token alone": """
        blt cpmant diffusion_gemma gemma4_assistant gemma4_unified_assistant hrm_text moshi pi0 pi05
    """,
    "Their attention chooses its keys, which no block describes": """
        axk2 deepseek_v32 deepseek_v4 doge dots3_note dots3_note_text glm5_next glm_moe_dsa hy_v4 hy_v4_vl
        kolibri1_1 mistral_large4 qwen4 qwen4_exp qwen4_exp_text qwen4_moe qwen4_moe_text qwen4_text
    """,
    "Their layers are not made of the blocks": """
        ctrl gpt-sw3 idefics jetmoe minimax openai-gpt recurrent_gemma rwkv xlstm zamba zamba2
    """,
    "Their code does what the generator cannot follow": """
        aria dbrx diffllama dory ergo ernie4_5_vl_moe gpt_neo gpt_neox_japanese granite4_vision inkling2
        inkling2_loop inkling2_loop_text inkling2_text inkling_mm_model inkling_text moss_transcribe_diarize
        mpt muse_spark nemotron_h_omni phi4_multimodal qianfan_ocr unlimited_ocr xglm
    """,
    "Their towers come from timm": """
        fast_vlm gemma3n perception_lm
    """,
    "They turn images into tokens of their own": """
        apertus1p5 chameleon emu3 janus
    """,
}
LEFT_OUT = {name: reason for reason, names in REASONS.items() for name in names.split()}
