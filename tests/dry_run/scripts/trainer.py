"""Trainer on a model of which only the config exists, and on a data set from the hub."""

import argparse
import tempfile

import datasets
import tokenizers
import transformers

parser = argparse.ArgumentParser()
parser.add_argument("--local_rank")
parser.add_argument("--deepspeed")
parser.add_argument("--max_length", type=int)
parser.add_argument("--short", action="store_true")
parser.add_argument("--liger", action="store_true")
given = parser.parse_args()

arguments = transformers.TrainingArguments(
    "out",
    per_device_train_batch_size=2,
    fp16=given.deepspeed is not None,
    deepspeed=given.deepspeed,
    eval_strategy="steps",
    eval_steps=10_000,
    save_steps=10_000,
    use_liger_kernel=given.liger,
    push_to_hub=True,
)
folder = tempfile.mkdtemp()
transformers.LlamaConfig(hidden_size=1024, num_hidden_layers=2, num_attention_heads=8).save_pretrained(folder)
model = transformers.AutoModelForCausalLM.from_pretrained(folder)

words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"pad": 0, "the": 1}, unk_token="the"))
words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="pad")
if given.short:
    data = datasets.Dataset.from_dict({"text": ["the " * 20, "the " * 30] * 64})
else:
    data = datasets.load_dataset("nobody/not-at-hand", split="train")
data = data.map(lambda row: tokenizer(row["text"]), remove_columns=data.column_names)
collator = transformers.DataCollatorForLanguageModeling(tokenizer, mlm=False)
transformers.Trainer(model, arguments, collator, train_dataset=data, eval_dataset=data).train()
