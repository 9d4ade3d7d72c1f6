#include "core/base/spelling.h"
#include "core/base/words.h"
#include "core/configs/importing/tools/methods.h"
#include "core/configs/importing/tools/readers.h"

#include <fmt/format.h>

namespace headroom {
namespace {

void readGeminiFlags(const Entry& flags, bool isAuto, Gathering& found) {
    Draft& plan = found.plan;
    plan.offer("strategy.placement_policy", flags.any({"plugin", "p"}).says(isAuto ? "auto" : "static"));
    for (const std::string name : {"shard_param_frac", "offload_optim_frac", "offload_param_frac"})
        if (const Entry share = flags[name]; share && !isAuto)
            plan.offer("strategy." + name, share.says(share.number(0)));
    if (const Entry reserve = flags.any({"warmup_ratio", "w"}); reserve && isAuto)
        plan.offer("strategy.warmup_non_model_data_ratio", reserve.says(reserve.number(0.8)));
    if (const Entry chunks = flags["prefetch_num"])
        plan.offer("strategy.max_prefetch", chunks.says(chunks.integer(0, 0)));
    if (const Entry waits = flags["disable-async-reduce"]; waits.flag())
        plan.offer("strategy.enable_async_reduce", waits.says(false));
    if (const Entry clip = flags["grad_clip"])
        plan.offer("strategy.max_norm", clip.says(clip.number(1)));
    plan.offer(
        "strategy.lazy_init",
        guessed(
            true,
            "The script is assumed to build the model under LazyInitContext, as ColossalAI's examples do for Gemini."));
}

void readColossalPlugin(const Entry& flags, Gathering& found) {
    const Entry plugin = flags.any({"plugin", "p"});
    const std::string name = plugin.word("gemini");
    if (isAmong(name, "3d* hybrid_parallel moe") || flags["tp"].integer(1) > 1 || flags["pp"].integer(1) > 1 ||
        flags["sp"].integer(1) > 1)
        plugin.refuse("ColossalAI's tensor, pipeline and sequence parallelism");
    if (flags["use_fp8"].flag())
        flags["use_fp8"].refuse("Float8");
    (void)plugin.choice(
        "gemini gemini_auto zero1 zero2 zero2_cpu low_level_zero ddp torch_ddp torch_ddp_fp16 fsdp fsdp_cpu", "gemini");
    const Entry precision = flags.any({"mixed_precision", "precision"});
    const Stated type =
        precision ? precision.says(precision.floatType(""))
                  : guessed("fp16", "The script's precision is not given, so ColossalAI's default of fp16 is assumed.");
    const bool isTorchs = isAmong(name, "*ddp* fsdp*");
    found.plan.offer("training.weights",
                     isTorchs ? guessed("fp32", "Under PyTorch's own plugins, the model is assumed to be in fp32.")
                              : type);
    found.run.offer(run::kind, plugin.says(name.starts_with("gemini") ? "colossalai_gemini"
                                           : name.starts_with("fsdp") ? "fsdp"
                                           : isTorchs                 ? "ddp"
                                                                      : "colossalai_zero"));
    if (name.starts_with("gemini"))
        return readGeminiFlags(flags, name == "gemini_auto", found);
    if (name == "torch_ddp_fp16")
        found.plan.offer("training.autocast", plugin.says("fp16"));
    if (name.starts_with("fsdp")) {
        found.fsdp.offer("version", plugin.says(1));
        found.fsdp.offer("param_dtype", type);
        found.fsdp.offer("cpu_offload", plugin.says(name == "fsdp_cpu"));
    } else if (!isTorchs) {
        found.plan.offer("strategy.stage", plugin.says(name.starts_with("zero2") ? 2 : 1));
        found.plan.offer("strategy.cpu_offload", plugin.says(name == "zero2_cpu"));
    }
}

void readPluginArguments(const Entry& arguments, bool isGemini, Gathering& found) {
    found.usesAccelerate = false;
    found.run.offer(run::kind, arguments.says(isGemini ? "colossalai_gemini" : "colossalai_zero"));
    if (arguments["tp_size"].integer(1) > 1)
        arguments["tp_size"].refuse("ColossalAI's tensor parallelism");
    for (const char* key : {"use_fp8", "fp8_communication"})
        if (arguments[key].flag())
            arguments[key].refuse("Float8");
    found.plan.offer("training.weights", arguments["precision"].says(arguments["precision"].floatType("fp16")));
    const std::string_view modelled =
        isGemini ? "placement_policy shard_param_frac offload_optim_frac offload_param_frac "
                   "warmup_non_model_data_ratio steady_cuda_cap_ratio gpu_margin_mem_ratio min_chunk_size_m "
                   "search_range_m hidden_dim max_prefetch master_weights pin_memory enable_async_reduce "
                   "enable_gradient_accumulation max_norm"
                 : "stage reduce_bucket_size_in_m overlap_communication master_weights cpu_offload";
    for (const std::string& name : splitAt(modelled, " "))
        if (const Entry value = arguments[name])
            found.plan.offer("strategy." + name,
                             value.says(name == "placement_policy" ? Json(value.word()) : value.node()->json()));
    if (const Entry flash = arguments["enable_flash_attention"]; flash.flag())
        found.plan.offer("training.attention", flash.says("flash"));
    if (const Entry groups = arguments["extra_dp_size"]; groups.integer(1) > 1)
        found.noteUnmodelled(groups, "The figures shard over all the GPUs, so the real run needs more.");
    found.noteUnreadKeys(arguments, "*_scale growth_* backoff_factor hysteresis max_norm norm_type verbose");
}

void readPretrainedArguments(const Entry& arguments, Gathering& found) {
    found.usesAccelerate = false;
    found.run.offer(run::kind, arguments.says("device_map"));
    if (const Entry name = arguments.any({"argument 1", "pretrained_model_name_or_path"}))
        offerModelName(name, found);
    for (const std::string name : {"device_map", "max_memory"})
        if (const Entry value = arguments[name])
            found.plan.offer("strategy." + name, value.says(value.node()->json()));
    if (const Entry type = arguments.any({"dtype", "torch_dtype"}); type.word("auto") != "auto")
        found.plan.offer("training.weights", type.says(type.floatType("")));
    readAttentionName(arguments["attn_implementation"], found);
    found.noteUnreadKeys(arguments,
                         "token trust_remote_code revision cache_dir offload_folder low_cpu_mem_usage use_cache");
}

} // namespace

void readColossalFlags(const Entry& flags, const std::string& program, Gathering& found) {
    found.hasRecipe = true;
    found.usesAccelerate = false;
    readColossalPlugin(flags, found);
    readMethod(flags, program, false, found);
    const Entry name = flags.any({"pretrained", "pretrain", "model_path", "model_name_or_path", "config", "c"});
    if (name.word().ends_with('b') && isDecimalDigit(name.word().front()))
        found.run.offer(run::modelNames,
                        name.says(Json::array({"llama-2-" + name.word()}))); // the Llama examples' sizes
    else
        offerModelName(name, found);
    Draft& plan = found.plan;
    offerWritten(plan, "training.micro_batch", flags.any({"batch_size", "micro_batch_size", "b"}).count(1));
    offerWritten(plan, "training.sequence_length", flags.any({"max_length", "max_len", "l"}).count(1));
    plan.offer("training.gradient_accumulation", flags["accumulation_steps"].count(1));
    const Entry checkpointing = flags.any({"grad_checkpoint", "use_grad_checkpoint", "g"});
    plan.offer("training.checkpointing", checkpointing.says(checkpointing.flag() ? "full" : "none"));
    if (const Entry flash = flags.any({"use_flash_attn", "flash_attention", "xformers", "x", "a"}); flash.flag())
        plan.offer("training.attention", flash.says("flash"));
    if (const Entry rank = flags["lora_rank"]; rank.isOn())
        plan.offer("training.lora.rank", rank.count(8));
    found.noteUnreadKeys(
        flags,
        harmlessArguments() +
            " num_steps s ignore_steps i e d grad_clip load_checkpoint padding_mode benchmark num_samples no_cache");
}

void readPythonCall(const Source& source, Gathering& found) {
    if (source.function == "HybridParallelPlugin")
        Entry(source.root, "").refuse("ColossalAI's HybridParallelPlugin");
    readMethodOfPython(source, found);
    ConfigNode call = source.root;
    for (ConfigNode& argument : call.children)
        if (argument.kind == ConfigNode::Kind::Unknown &&
            isAmong(argument.text, "torch.float* torch.bfloat16 torch.half"))
            argument.kind = ConfigNode::Kind::Scalar;
    const Entry arguments(call, source.function);
    if (source.kind == SourceKind::DeviceMap)
        return readPretrainedArguments(arguments, found);
    const bool isGemini = source.function == "GeminiPlugin";
    readPluginArguments(arguments, isGemini, found);
    if (isGemini && mentions(source.text, "with LazyInitContext("))
        found.plan.offer("strategy.lazy_init", arguments.says(true));
}

} // namespace headroom
