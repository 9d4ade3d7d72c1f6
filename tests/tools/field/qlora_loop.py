"""fitcheck's measurement, from its settings: QLoRA in a bare loop with eager attention. For `headroom dry-run`."""

import sys

import peft
import torch
import transformers

four_bits = transformers.BitsAndBytesConfig(
    load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=torch.float16
)
base = transformers.AutoModelForCausalLM.from_pretrained(
    sys.argv[1], dtype=torch.float16, attn_implementation="eager", quantization_config=four_bits, device_map={"": 0}
)
base.config.use_cache = False
adapters = peft.LoraConfig(r=16, target_modules=["q_proj", "k_proj", "v_proj", "o_proj"], task_type="CAUSAL_LM")
model = peft.get_peft_model(peft.prepare_model_for_kbit_training(base), adapters)
model.gradient_checkpointing_enable({"use_reentrant": False})
model.enable_input_require_grads()
model.train()
optimizer = torch.optim.AdamW([each for each in model.parameters() if each.requires_grad])
tokens = torch.randint(base.config.vocab_size, (1, 1024), device="cuda")
while True:
    optimizer.zero_grad()
    output = model(input_ids=tokens, labels=tokens)
    output.loss.backward()
    optimizer.step()
    del output
