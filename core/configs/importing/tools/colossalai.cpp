#include "core/base/spelling.h"
#include "core/base/words.h"
#include "core/configs/importing/tools/methods.h"
#include "core/configs/importing/tools/readers.h"
#include "core/plan/strategy/colossalai_options.h"
#include "core/plan/strategy/device_map_options.h"
#include "core/plan/strategy/pytorch_options.h"

#include <fmt/format.h>

namespace headroom {
namespace {

void readGeminiFlags(const Entry& flags, bool isAuto, Gathering& found) {
    Draft& plan = found.plan;
    plan.offer(keys::gemini::autoPlacement, flags.any({"plugin", "p"}).says(isAuto));
    for (const auto& key :
         {keys::gemini::shardedFraction, keys::gemini::offloadedOptimizer, keys::gemini::offloadedParameters})
        if (const Entry share = flags[key.name()]; share && !isAuto)
            plan.offer(key, share.says(share.number(0)));
    if (const Entry reserve = flags.any({"warmup_ratio", "w"}); reserve && isAuto)
        plan.offer(keys::gemini::warmUpRatio, reserve.says(reserve.number(0.8)));
    if (const Entry chunks = flags["prefetch_num"])
        plan.offer(keys::gemini::mostPrefetched, chunks.says(chunks.integer(0, 0)));
    if (const Entry waits = flags["disable-async-reduce"]; waits.flag())
        plan.offer(keys::gemini::reducesAside, waits.says(false));
    if (const Entry clip = flags["grad_clip"])
        plan.offer(keys::gemini::maxNorm, clip.says(clip.number(1)));
    plan.offer(
        keys::gemini::lazyInit,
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
    if (isTorchs)
        found.plan.offer(keys::weights,
                         guessed(DType::Fp32, "Under PyTorch's own plugins, the model is assumed to be in fp32."));
    else
        found.plan.offer(keys::weights, type);
    found.run.offer(run::kind, plugin.says(name.starts_with("gemini") ? GeminiOptions::name
                                           : name.starts_with("fsdp") ? run::eitherFsdp
                                           : isTorchs                 ? DdpOptions::name
                                                                      : LowLevelZeroOptions::name));
    if (name.starts_with("gemini"))
        return readGeminiFlags(flags, name == "gemini_auto", found);
    if (name == "torch_ddp_fp16")
        found.plan.offer(keys::autocast, plugin.says(DType::Fp16));
    if (name.starts_with("fsdp")) {
        found.fsdp.offer("version", plugin.says(1));
        found.fsdp.offer(keys::fsdp::parameterType, type);
        found.fsdp.offer(keys::cpuOffload, plugin.says(name == "fsdp_cpu"));
    } else if (!isTorchs) {
        found.plan.offer(keys::colossal::stage, plugin.says(name.starts_with("zero2") ? 2 : 1));
        found.plan.offer(keys::cpuOffload, plugin.says(name == "zero2_cpu"));
    }
}

void readPluginArguments(const Entry& arguments, bool isGemini, Gathering& found) {
    found.usesAccelerate = false;
    found.run.offer(run::kind, arguments.says(isGemini ? GeminiOptions::name : LowLevelZeroOptions::name));
    if (arguments["tp_size"].integer(1) > 1)
        arguments["tp_size"].refuse("ColossalAI's tensor parallelism");
    for (const char* key : {"use_fp8", "fp8_communication"})
        if (arguments[key].flag())
            arguments[key].refuse("Float8");
    found.plan.offer(keys::weights, arguments["precision"].says(arguments["precision"].floatType("fp16")));
    using namespace keys::gemini;
    const std::vector<KeyPath> ofGemini{
        autoPlacement, shardedFraction, offloadedOptimizer, offloadedParameters,
        warmUpRatio,   steadyRatio,     marginRatio,        smallestChunk,
        searchRange,   searchStep,      mostPrefetched,     keys::colossal::masterWeights,
        pinMemory,     reducesAside,    accumulates,        maxNorm};
    const std::vector<KeyPath> ofZero{keys::colossal::stage, keys::colossal::bucketSize,
                                      keys::colossal::overlapCommunication, keys::colossal::masterWeights,
                                      keys::cpuOffload};
    // The plan's keys have the names of the plugins' arguments.
    for (const KeyPath key : isGemini ? ofGemini : ofZero)
        if (const Entry value = arguments[key.name()])
            found.plan.offer(key, value.says(key.path == autoPlacement ? Json(value.word()) : value.node()->json()));
    if (const Entry flash = arguments["enable_flash_attention"]; flash.flag())
        found.plan.offer(keys::attention, flash.says(AttentionKind::Flash));
    if (const Entry groups = arguments["extra_dp_size"]; groups.integer(1) > 1)
        found.noteUnmodelled(groups, "The figures shard over all the GPUs, so the real run needs more.");
    found.noteUnreadKeys(arguments, "*_scale growth_* backoff_factor hysteresis max_norm norm_type verbose");
}

void readPretrainedArguments(const Entry& arguments, Gathering& found) {
    found.usesAccelerate = false;
    found.run.offer(run::kind, arguments.says(DeviceMapOptions::name));
    if (const Entry name = arguments.any({"argument 1", "pretrained_model_name_or_path"}))
        offerModelName(name, found);
    for (const KeyPath key : {keys::device_map::map, keys::device_map::maxMemory})
        if (const Entry value = arguments[key.name()])
            found.plan.offer(key, value.says(value.node()->json()));
    if (const Entry type = arguments.any({"dtype", "torch_dtype"}); type.word("auto") != "auto")
        found.plan.offer(keys::weights, type.says(type.floatType("")));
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
    offerWritten(plan, keys::microBatch, flags.any({"batch_size", "micro_batch_size", "b"}).count(1));
    offerWritten(plan, keys::sequenceLength, flags.any({"max_length", "max_len", "l"}).count(1));
    plan.offer(keys::accumulation, flags["accumulation_steps"].count(1));
    const Entry checkpointing = flags.any({"grad_checkpoint", "use_grad_checkpoint", "g"});
    plan.offer(keys::checkpointing,
               checkpointing.says(checkpointing.flag() ? Checkpointing::Full : Checkpointing::None));
    if (const Entry flash = flags.any({"use_flash_attn", "flash_attention", "xformers", "x", "a"}); flash.flag())
        plan.offer(keys::attention, flash.says(AttentionKind::Flash));
    if (const Entry rank = flags["lora_rank"]; rank.isOn())
        plan.offer(keys::loraRank, rank.count(8));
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
        found.plan.offer(keys::gemini::lazyInit, arguments.says(true));
}

} // namespace headroom
