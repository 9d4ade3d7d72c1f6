#include "core/plan/model/decoder_layout.h"
#include "core/plan/model/families.h"
#include "core/plan/sharding/model_slice.h"
#include "core/simulation/simulate.h"
#include "tests/support/examples.h"
#include "tests/support/local_world.h"
#include "tests/support/reference_cases.h"
#include "tests/support/suite.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

using namespace headroom;
using namespace headroom::test;

/// A made-up model whose layers come from six families, each with dimensions of its own.
class HybridModelTest : public QObject {
    Q_OBJECT

    static DecoderSpec specOf(const std::string& keys) {
        const Json config = jsonOf("{'hidden_size': 256, 'num_hidden_layers': 1, 'vocab_size': 512, " + keys + "}");
        return decoderOf(readArchitecture(config, "model"))->spec;
    }

    static std::vector<DecoderSpec> donors() {
        return {
            specOf("'model_type': 'llama', 'num_attention_heads': 4, 'intermediate_size': 512"),
            specOf("'model_type': 'gemma3_text', 'num_attention_heads': 8, 'num_key_value_heads': 2, 'head_dim': 48, "
                   "'intermediate_size': 384, 'sliding_window': 32"),
            specOf("'model_type': 'deepseek_v3', 'num_attention_heads': 2, 'first_k_dense_replace': 0, "
                   "'n_routed_experts': 8, 'num_experts_per_tok': 2, 'moe_intermediate_size': 64, 'q_lora_rank': 96, "
                   "'kv_lora_rank': 32, 'qk_rope_head_dim': 16"),
            specOf("'model_type': 'gpt2', 'num_attention_heads': 16"),
            specOf("'model_type': 'mixtral', 'num_attention_heads': 8, 'num_key_value_heads': 4, 'intermediate_size': "
                   "128, 'num_local_experts': 4, 'num_experts_per_tok': 1, 'sliding_window': 64"),
            specOf("'model_type': 'falcon', 'num_attention_heads': 2")};
    }

    static DecoderSpec hybrid() {
        DecoderSpec spec = donors().front();
        spec.layers.clear();
        for (const DecoderSpec& donor : donors())
            spec.layers.push_back(donor.layers.front());
        return spec;
    }

    /// The keys are checked against a Mixtral with as many layers, and the model is then replaced.
    static Plan planWith(const DecoderSpec& spec, const std::string& strategy = "{}", int gpus = 1) {
        const PlanDocument document(
            jsonOf("{'model': {'config': {'model_type': 'mixtral', 'num_hidden_layers': 6}}, 'cluster': {'gpus': "
                   "[{'preset': 'h200', 'count': " +
                   std::to_string(gpus) +
                   "}]}, 'training': {'sequence_length': 128, 'attention': 'eager'}, 'strategy': " + strategy + "}"));
        Plan plan = document.resolve();
        plan.model = plan.pretrained = std::make_shared<Architecture>(layOutDecoder("hybrid", spec));
        return plan;
    }

    /// The shape of each of a block's parameters, by its path within the block.
    static std::vector<std::pair<std::string, Shape>> parametersOf(const Architecture& model, std::size_t layer) {
        std::vector<std::pair<std::string, Shape>> found;
        for (const ParameterId id : model.parametersUnder(model.blocks[layer]))
            found.emplace_back(model.pathOf(id).substr(model.pathOf(model.blocks[layer]).size()), model[id].shape);
        return found;
    }

    /// The sizes that a block allocates in the forward pass, in order.
    static std::vector<Bytes> forwardSizesOf(const Plan& plan, std::size_t layer) {
        const Trace trace = simulate(plan);
        const Ledger& ledger = *trace.processes.front().ledger;
        std::vector<Bytes> sizes;
        for (const LedgerEvent& event : ledger.events())
            if (event.kind == LedgerEvent::Kind::Allocate && event.phase == Phase::Forward &&
                plan.model->blockOf(ledger[event.allocation].module) == plan.model->blocks[layer])
                sizes.push_back(ledger[event.allocation].bytes);
        return sizes;
    }

private slots:
    void eachLayerHasItsOwnFamilysModules() {
        const Architecture model = layOutDecoder("hybrid", hybrid());
        const std::vector<DecoderSpec> sources = donors();
        QCOMPARE(model.blocks.size(), sources.size());
        for (std::size_t layer = 0; layer < sources.size(); ++layer)
            QVERIFY(parametersOf(model, layer) == parametersOf(layOutDecoder("donor", sources[layer]), 0));
        QVERIFY(parametersOf(model, 1).front() ==
                std::pair(std::string(".self_attn.q_proj.weight"), Shape{8 * 48, 256}));
        QVERIFY(parametersOf(model, 3)[2] == std::pair(std::string(".attn.c_attn.weight"), Shape{256, 3 * 256}));
    }

    void eachLayerAllocatesAsInItsOwnFamily() {
        const Plan plan = planWith(hybrid());
        const std::vector<DecoderSpec> sources = donors();
        for (std::size_t layer = 0; layer < sources.size(); ++layer) {
            const std::vector<Bytes> sizes = forwardSizesOf(plan, layer);
            QVERIFY(sizes.size() > 10);
            QVERIFY2(sizes == forwardSizesOf(planWith(sources[layer]), 0), qPrintable(QString::number(layer)));
        }
    }

    void layersShareOnlyEqualMasksAndTables() {
        QCOMPARE(maskWindowsOf(hybrid()), (std::vector<std::int64_t>{0, 32, 64}));
        const Trace trace = simulate(planWith(hybrid()));
        std::set<std::int64_t> pairs;
        for (const Allocation& allocation : trace.processes.front().ledger->allocations())
            if (allocation.name.text() == "rotary angles")
                pairs.insert(allocation.shape[-1]);
        QCOMPARE(pairs, (std::set<std::int64_t>{64 / 2, 48 / 2, 16 / 2, 32 / 2, 128 / 2}));
    }

    void eachLayerIsSplitByItsOwnDimensions() {
        const Plan plan = planWith(hybrid(), "{'kind': 'megatron', 'tensor_parallel': 2, 'pipeline_parallel': 3}", 6);
        const Plan stage = planOfStage(plan, 1);
        const std::vector<LayerSpec>& layers = decoderOf(*stage.model)->spec.layers;
        QCOMPARE(layers.size(), 2U);
        QCOMPARE(layers[0].mixer.heads, 1);
        QCOMPARE(layers[0].mlp.unitWidth(), 32);
        QCOMPARE(layers[1].mixer.heads, 8);
        QCOMPARE(layers[1].mlp.unitWidth(), 512);
        QCOMPARE(simulate(plan).processes.size(), 3U);
    }

    void everyShardingStrategyRunsIt() {
        for (const char* strategy :
             {"{'kind': 'ddp'}", "{'kind': 'fsdp1'}", "{'kind': 'fsdp2'}", "{'kind': 'fsdp2', 'expert_parallel': 2}",
              "{'kind': 'deepspeed', 'config': {'zero_optimization': {'stage': 3}}}", "{'kind': 'colossalai_zero'}",
              "{'kind': 'colossalai_gemini'}", "{'kind': 'apex_distributed_adam'}"}) {
            const Plan plan = planWith(hybrid(), strategy, 2);
            const Trace trace = simulate(plan);
            const Ledger& ledger = *trace.processes.front().ledger;
            std::set<ModuleId> ran;
            for (const Allocation& allocation : ledger.allocations())
                if (allocation.category == Category::Activations)
                    ran.insert(plan.model->blockOf(allocation.module));
            ran.erase(ModuleId::None);
            QVERIFY2(ran.size() == plan.model->blocks.size(), strategy);
        }
    }

    void onlyAModelOfLikeLayersIsUniform() {
        QVERIFY(!hasUniformDimensions(hybrid()));
        for (const char* family : {"deepseek_v3", "gemma3_text", "gpt_oss"})
            QVERIFY(hasUniformDimensions(decoderOf(readArchitecture({{"model_type", family}}, "model"))->spec));
    }
};

HEADROOM_SUITE(HybridModelTest)
#include "hybrid_model_test.moc"
