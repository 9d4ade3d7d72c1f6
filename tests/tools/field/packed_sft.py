"""The fms-acceleration benchmark, from its settings: TRL's SFTTrainer on packed samples. For `headroom dry-run`."""

import argparse

import datasets
import peft
import torch
import transformers
import trl

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model")
parser.add_argument("--batch", type=int, required=True)
parser.add_argument("--length", type=int, default=4096)
parser.add_argument("--method", choices=("full", "lora", "qlora"), default="full")
given = parser.parse_args()

arguments = trl.SFTConfig(
    "out",
    per_device_train_batch_size=given.batch,
    max_seq_length=given.length,
    packing=True,
    dataset_text_field="text",
    gradient_checkpointing=True,
    bf16=given.method == "qlora",
    weight_decay=0.01,
    max_steps=100,
    save_strategy="no",
    report_to="none",
)
four_bits = transformers.BitsAndBytesConfig(
    load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_use_double_quant=True, bnb_4bit_compute_dtype=torch.bfloat16
)
model = transformers.AutoModelForCausalLM.from_pretrained(
    given.model,
    torch_dtype=torch.bfloat16,
    attn_implementation="flash_attention_2",
    quantization_config=four_bits if given.method == "qlora" else None,
)
targets = ["q_proj", "k_proj", "v_proj", "o_proj"]
adapters = peft.LoraConfig(r=16, lora_dropout=0.1, target_modules=targets, task_type="CAUSAL_LM")
trl.SFTTrainer(
    model,
    arguments,
    train_dataset=datasets.Dataset.from_dict({"text": ["the " * 1000] * 256}),
    tokenizer=transformers.AutoTokenizer.from_pretrained(given.model),
    peft_config=None if given.method == "full" else adapters,
).train()
