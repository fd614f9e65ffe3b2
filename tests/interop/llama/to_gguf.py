"""SmolLM2 or SmolLM3 (bf16 safetensors) -> Q8_0 GGUF. Usage: to_gguf.py MODEL_DIR OUT.gguf"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np

src = Path(sys.argv[1])
cfg, tok = (json.loads((src / f"{n}.json").read_text()) for n in ("config", "tokenizer"))
heads, kv_heads = cfg["num_attention_heads"], cfg["num_key_value_heads"]
w = gguf.GGUFWriter(sys.argv[2], cfg["model_type"])
w.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
w.add_block_count(cfg["num_hidden_layers"])
w.add_context_length(cfg["max_position_embeddings"])
w.add_embedding_length(cfg["hidden_size"])
w.add_feed_forward_length(cfg["intermediate_size"])
w.add_head_count(heads)
w.add_head_count_kv(kv_heads)
w.add_rope_freq_base(cfg["rope_theta"])
w.add_layer_norm_rms_eps(cfg["rms_norm_eps"])
ids = tok["model"]["vocab"] | {t["content"]: t["id"] for t in tok["added_tokens"]}
vocab = sorted(ids, key=ids.get)
added = {
    t["content"]: gguf.TokenType.CONTROL if t["special"] else gguf.TokenType.USER_DEFINED
    for t in tok["added_tokens"]
}
w.add_tokenizer_model("gpt2")
w.add_tokenizer_pre({"llama": "smollm", "smollm3": "llama-bpe"}[cfg["model_type"]])
w.add_token_list(vocab)
w.add_token_types([added.get(t, gguf.TokenType.NORMAL) for t in vocab])
w.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tok["model"]["merges"]])
w.add_bos_token_id(cfg["bos_token_id"])
w.add_eos_token_id(cfg["eos_token_id"])
w.add_add_bos_token(False)


def tensors(shard):
    raw = np.memmap(shard, np.uint8, "r")
    start = 8 + int.from_bytes(raw[:8].tobytes(), "little")
    index = json.loads(raw[8:start].tobytes())
    index.pop("__metadata__", None)
    for name, meta in index.items():
        assert meta["dtype"] == "BF16", meta
        a, b = meta["data_offsets"]
        halves = np.asarray(raw[start + a : start + b]).view(np.uint16)
        yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(meta["shape"])


names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, cfg["num_hidden_layers"])
for shard in sorted(src.glob("*.safetensors")):
    for name, t in tensors(shard):
        # llama.cpp interleaves the rotary halves.
        if n := {"q_proj": heads, "k_proj": kv_heads}.get(name.split(".")[-2]):
            t = t.reshape(n, 2, -1, t.shape[1]).swapaxes(1, 2).reshape(t.shape)
        kind = gguf.GGMLQuantizationType.Q8_0 if t.ndim == 2 else gguf.GGMLQuantizationType.F32
        w.add_tensor(
            names.get_name(name, try_suffixes=(".weight",)), gguf.quantize(t, kind), raw_dtype=kind
        )
w.write_header_to_file()
w.write_kv_data_to_file()
w.write_tensors_to_file()
w.close()
