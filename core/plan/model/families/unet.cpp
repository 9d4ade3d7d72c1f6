#include "core/plan/model/unet.h"
#include "core/plan/model/architecture_builder.h"
#include "core/plan/model/families/family_readers.h"

#include <algorithm>
#include <fmt/core.h>
#include <utility>

namespace headroom {
namespace {

class UnetLayout {
public:
    explicit UnetLayout(const ModelConfig& config)
        : config_(config), widths_(config.counts("block_out_channels", {320, 640, 1280, 1280})),
          levels_(std::ssize(widths_)),
          heads_(perLevel(config.has("num_attention_heads") ? "num_attention_heads" : "attention_head_dim", 8)),
          depths_(perLevel("transformer_layers_per_block", 1)), layers_(config.layers("layers_per_block", 2)),
          projectsLinearly_(config.flag("use_linear_projection", false)) {}

    Architecture build() && {
        refuseVariants();
        unet_.textWidth = config_.size("cross_attention_dim", 1280);
        unet_.normGroups = config_.size("norm_num_groups", 32);
        timeWidth_ = config_.size("time_embedding_dim", 4 * widths_.front());
        unet_.convolutionIn = builder_.convolution(ModuleId::Root, "conv_in", config_.size("in_channels", 4),
                                                   widths_.front(), config_.size("conv_in_kernel", 3));
        addEmbedding("time_embedding", widths_.front());
        if (config_.has("addition_embed_type"))
            addEmbedding("add_embedding", config_.size("projection_class_embeddings_input_dim", 2816));
        addUp(addDown());
        unet_.middle =
            addLevel(builder_.module(ModuleId::Root, "mid_block"), levels_ - 1, 1, {widths_.back(), widths_.back()});
        unet_.normOut = builder_.norm(ModuleId::Root, "conv_norm_out", widths_.front(), true);
        unet_.convolutionOut =
            builder_.convolution(ModuleId::Root, "conv_out", widths_.front(), config_.size("out_channels", 4),
                                 config_.size("conv_out_kernel", 3));
        Architecture architecture = std::move(builder_.architecture());
        architecture.width = widths_.back();
        architecture.examples = ExampleKind::Images;
        architecture.resolutionStep = Unet::pixelsPerLatent;
        architecture.topology = std::make_shared<Unet>(std::move(unet_));
        return architecture;
    }

private:
    [[nodiscard]] std::vector<std::int64_t> perLevel(const char* key, std::int64_t fallback) const {
        std::vector<std::int64_t> values = config_.counts(key, {fallback});
        if (values.size() == 1)
            values.resize(levels_, values.front());
        if (std::ssize(values) != levels_ || levels_ == 0 || levels_ > 16 ||
            std::any_of(values.begin(), values.end(), [](auto value) { return value < 1 || value > 256; }))
            config_.refuse(key,
                           fmt::format("needs one value from 1 to 256, or one for each of the {} levels", levels_));
        return values;
    }

    void refuseVariants() const {
        for (const char* key : {"class_embed_type", "num_class_embeds", "encoder_hid_dim", "time_cond_proj_dim",
                                "cross_attention_norm", "reverse_transformer_layers_per_block"})
            if (config_.has(key))
                config_.refuse(key, "is not supported in a UNet");
        for (const char* key : {"dual_cross_attention", "only_cross_attention"})
            if (config_.flag(key, false))
                config_.refuse(key, "is not supported in a UNet");
        for (const auto& [key, usual] : {std::pair("addition_embed_type", "text_time"),
                                         {"mid_block_type", "UNetMidBlock2DCrossAttn"},
                                         {"resnet_time_scale_shift", "default"},
                                         {"time_embedding_type", "positional"},
                                         {"act_fn", "silu"}})
            if (config_.text(key, usual) != usual)
                config_.refuse(key, fmt::format("only \"{}\" is supported in a UNet", usual));
        for (std::int64_t level = 0; level < levels_; ++level)
            config_.requireMultiple("block_out_channels", std::max<std::int64_t>(widths_[level], 1), "attention heads",
                                    heads_[level]);
    }

    [[nodiscard]] bool attends(const char* key, std::int64_t place, bool usually) const {
        if (!config_.has(key))
            return usually;
        const std::vector<std::string> types = config_.texts(key);
        if (std::ssize(types) != levels_)
            config_.refuse(key, fmt::format("has {} entries for {} levels", types.size(), levels_));
        const std::string& type = types[place];
        if (type != "CrossAttnDownBlock2D" && type != "CrossAttnUpBlock2D" && type != "DownBlock2D" &&
            type != "UpBlock2D")
            config_.refuse(key, fmt::format("the block type \"{}\" is not supported", type));
        return type.starts_with("Cross");
    }

    void addEmbedding(const char* name, std::int64_t in) {
        const ModuleId module = builder_.module(ModuleId::Root, name);
        unet_.embeddings.push_back({builder_.linear(module, "linear_1", in, timeWidth_, true),
                                    builder_.linear(module, "linear_2", timeWidth_, timeWidth_, true)});
    }

    /// Gives the widths of the skip connections.
    std::vector<std::int64_t> addDown() {
        const ModuleId list = builder_.module(ModuleId::Root, "down_blocks");
        std::vector<std::int64_t> skips{widths_.front()};
        for (std::int64_t level = 0; level < levels_; ++level) {
            std::vector inputs(layers_, widths_[level]);
            inputs.front() = skips.back();
            const bool isLast = level + 1 == levels_;
            unet_.down.push_back(addLevel(builder_.module(list, std::to_string(level)), level,
                                          attends("down_block_types", level, !isLast) ? layers_ : 0, inputs,
                                          isLast ? nullptr : "downsamplers"));
            skips.insert(skips.end(), layers_ + (isLast ? 0 : 1), widths_[level]);
        }
        return skips;
    }

    void addUp(std::vector<std::int64_t> skips) {
        const ModuleId list = builder_.module(ModuleId::Root, "up_blocks");
        for (std::int64_t place = 0, width = widths_.back(); place < levels_; ++place) {
            const std::int64_t level = levels_ - 1 - place;
            std::vector<std::int64_t> inputs;
            for (; std::ssize(inputs) <= layers_; skips.pop_back())
                inputs.push_back(std::exchange(width, widths_[level]) + skips.back());
            unet_.up.push_back(addLevel(builder_.module(list, std::to_string(place)), level,
                                        attends("up_block_types", place, place > 0) ? layers_ + 1 : 0, inputs,
                                        level == 0 ? nullptr : "upsamplers"));
        }
    }

    Unet::Level addLevel(ModuleId module, std::int64_t level, std::int64_t transformers,
                         const std::vector<std::int64_t>& inputs, const char* resamplers = nullptr) {
        const std::int64_t width = widths_[level];
        Unet::Level added{module};
        const ModuleId attentions = transformers > 0 ? builder_.module(module, "attentions") : ModuleId::None;
        for (std::int64_t index = 0; index < transformers; ++index)
            added.transformers.push_back(addTransformer(builder_.module(attentions, std::to_string(index)), level));
        const ModuleId residuals = builder_.module(module, "resnets");
        for (const std::int64_t in : inputs) {
            const ModuleId block = builder_.block(residuals, std::to_string(added.residuals.size()));
            added.residuals.push_back(
                {block, builder_.norm(block, "norm1", in, true), builder_.convolution(block, "conv1", in, width, 3),
                 builder_.linear(block, "time_emb_proj", timeWidth_, width, true),
                 builder_.norm(block, "norm2", width, true), builder_.convolution(block, "conv2", width, width, 3),
                 in != width ? builder_.convolution(block, "conv_shortcut", in, width, 1) : ModuleId::None});
        }
        if (resamplers != nullptr)
            added.resampler = builder_.convolution(builder_.module(builder_.module(module, resamplers), "0"), "conv",
                                                   width, width, 3);
        return added;
    }

    Unet::Attention addAttention(ModuleId block, const char* number, std::int64_t width, std::int64_t keyWidth) {
        const ModuleId norm = builder_.norm(block, std::string("norm") + number, width, true);
        const ModuleId module = builder_.module(block, std::string("attn") + number);
        return {norm,
                module,
                builder_.linear(module, "to_q", width, width, false),
                builder_.linear(module, "to_k", keyWidth, width, false),
                builder_.linear(module, "to_v", keyWidth, width, false),
                builder_.linear(builder_.module(module, "to_out"), "0", width, width, true)};
    }

    Unet::Transformer addTransformer(ModuleId module, std::int64_t level) {
        const std::int64_t width = widths_[level];
        const auto projection = [&](const char* name) {
            return projectsLinearly_ ? builder_.linear(module, name, width, width, true)
                                     : builder_.convolution(module, name, width, width, 1);
        };
        Unet::Transformer added{.module = module,
                                .norm = builder_.norm(module, "norm", width, true),
                                .projectIn = projection("proj_in"),
                                .heads = heads_[level]};
        const ModuleId list = builder_.module(module, "transformer_blocks");
        for (std::int64_t index = 0; index < depths_[level]; ++index) {
            const ModuleId block = builder_.block(list, std::to_string(index));
            Unet::TransformerBlock parts{block, addAttention(block, "1", width, width),
                                         addAttention(block, "2", width, unet_.textWidth),
                                         builder_.norm(block, "norm3", width, true)};
            const ModuleId mlp = builder_.module(builder_.module(block, "ff"), "net");
            parts.up = builder_.linear(builder_.module(mlp, "0"), "proj", width, 8 * width, true);
            parts.down = builder_.linear(mlp, "2", 4 * width, width, true);
            added.blocks.push_back(parts);
        }
        added.projectOut = projection("proj_out");
        return added;
    }

    const ModelConfig& config_;
    ArchitectureBuilder builder_{std::string("unet")};
    Unet unet_;
    std::vector<std::int64_t> widths_;
    std::int64_t levels_;
    std::vector<std::int64_t> heads_;
    std::vector<std::int64_t> depths_;
    std::int64_t layers_;
    bool projectsLinearly_;
    std::int64_t timeWidth_ = 0;
};

} // namespace

Architecture readUnet(const ModelConfig& config) {
    return UnetLayout(config).build();
}

} // namespace headroom
