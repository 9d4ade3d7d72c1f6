#include "core/base/error.h"
#include "core/engine/predict.h"
#include "core/evidence/probes/comparison.h"
#include "core/evidence/probes/hardware.h"
#include "core/evidence/probes/shrink.h"
#include "runtime/process/launcher.h"
#include "tests/support/local_world.h"
#include "tests/support/suite.h"

#include <nlohmann/json.hpp>

using namespace headroom;

using namespace headroom::test;

/// What happens before the ranks start and after they end.
class PreparationTest : public QObject {
    Q_OBJECT

    static LocalMachine laptop() { return {{16 * GiB, 8 * GiB, 4}}; }
    static LocalMachine server() {
        return {{512 * GiB, 400 * GiB, 64},
                std::vector(2, LocalGpu{"NVIDIA A100-SXM4-40GB", 40 * GiB - 600 * MiB, {8, 0}})};
    }

    static PlanDocument largePlan(const char* model = "llama-3-8b") {
        return PlanDocument(jsonOf("{'cluster': {'nodes': 4, 'gpus': [{'preset': 'a100-80gb', 'count': 8}]}, "
                                   "'training': {'micro_batch': 4, 'save': 'full'},"
                                   "'strategy': {'kind': 'deepspeed', 'config': {'zero_optimization': {'stage': 3, "
                                   "'offload_optimizer': {'device': 'nvme'}}}}}"))
            .with("model.preset", model);
    }

    static QString changesOf(const ProbeJob& job) { return QString::fromStdString(Json(job.plan.changes).dump()); }

private slots:
    void aSmallPlanRunsAsItIs() {
        const PlanDocument plan = tinyPlan(tinyLlama(), 3, "{'strategy': {'kind': 'fsdp2'}}");
        const ProbeJob job = prepareProbe(plan, {}, laptop());
        QCOMPARE(changesOf(job), "[]");
        QCOMPARE(predict(job.plan.document.resolve()).devices.front().peak.tensor,
                 predict(plan.resolve()).devices.front().peak.tensor);
    }

    void aLargePlanShrinksAndSaysHow() {
        const QString small = changesOf(prepareProbe(largePlan(), {}, laptop()));
        for (const char* words :
             {"32 layers cut to 2", "32 ranks cut to 2", "tokens cut to", "width of 4,096", "saving left out", "NVMe"})
            QVERIFY2(small.contains(words), qPrintable(small));
        const ProbeJob onGpus = prepareProbe(largePlan(), {}, server());
        QCOMPARE(onGpus.backend, "cuda");
        QVERIFY2(changesOf(onGpus).contains("layers cut to") && !changesOf(onGpus).contains("width"),
                 qPrintable(changesOf(onGpus)));
    }

    void otherCardsAreListedAsAChange() {
        const auto on = [](const char* card) {
            const PlanDocument plan = tinyPlan(tinyLlama(), 1).with("cluster.gpus.0", {{"preset", card}});
            return changesOf(prepareProbe(plan, {}, server()));
        };
        QCOMPARE(on("a100-40gb"), "[]");
        QVERIFY(on("a100-80gb").contains("a card of 39.4 GiB in place of the planned 79.2 GiB"));
    }

    void aResultKnowsItsPlan() {
        const ProbePlan ran = prepareProbe(largePlan(), {}, laptop()).plan;
        QVERIFY(ran.mayStandFor(largePlan().with("name", "Renamed")));
        QVERIFY(!ran.mayStandFor(largePlan().with("training.micro_batch", 5)));
        QVERIFY(!ran.mayStandFor(largePlan("llama-2-7b")));
    }

    void otherFamiliesRunAsTheNearest() {
        QVERIFY(changesOf(prepareProbe(largePlan("gemma-2-9b"), {}, laptop()))
                    .contains("gemma2 model replaced by a dense Llama"));
        QVERIFY(changesOf(prepareProbe(largePlan("falcon-40b"), {}, laptop()))
                    .contains("falcon model replaced by a dense GPT-2"));
    }

    void whatCannotRunIsRefused() {
        QVERIFY_EXCEPTION_THROWN(prepareProbe(largePlan().with("cluster.nodes", 1), {.shrinks = false}, laptop()),
                                 InputError);
        QVERIFY_EXCEPTION_THROWN(prepareProbe(largePlan(), {.shrinks = false}, server()), InputError);
        QVERIFY_EXCEPTION_THROWN(prepareProbe(largePlan(), {.device = "cuda"}, laptop()), InputError);
    }

    void aWrongPredictionIsAMismatch() {
        const PlanDocument plan = tinyPlan(tinyLlama(), 1);
        const ProbeResult result{.ran = {plan}, .backend = "cpu", .ranks = trainLocally(plan.resolve())};
        QVERIFY(compareProbe(result).matches());
        const ProbeComparison wrong =
            compareProbe(result, predict(plan.with("training.sequence_length", 26).resolve()));
        QVERIFY(headline(wrong).starts_with("Mismatch"));
        QVERIFY(probeJson(wrong)["matches"] == false);
    }

    void thisMachineBecomesThePlansHardware() {
        const Cluster cluster = onThisMachine(largePlan(), server()).resolve().cluster;
        QCOMPARE(cluster.worldSize(), 2);
        QCOMPARE(cluster.gpus.front().preset, "a100-40gb");
        QCOMPARE(cluster.gpus.front().capacity, server().gpus.front().capacity);
        QCOMPARE(cluster.hostMemory.value(), 512 * GiB);
        QVERIFY(cardNamed("NVIDIA Unheard-of 9", 8 * GiB) == nullptr);
    }

    void launchersAreReadFromTheirVariables() {
        using runtime::launchFrom;
        QVERIFY(!launchFrom({{"SLURM_PROCID", "0"}, {"SLURM_LOCALID", "0"}})); // a batch script, without srun
        const auto slurm = launchFrom({{"SLURM_PROCID", "5"},
                                       {"SLURM_STEP_NUM_TASKS", "8"},
                                       {"SLURM_LOCALID", "1"},
                                       {"SLURM_STEP_TASKS_PER_NODE", "4(x2)"},
                                       {"SLURM_STEP_NODELIST", "gpu[07-08],big"}})
                               .value();
        QVERIFY(slurm.rank == 5 && slurm.localCount == 4 && slurm.meeting.name == "gpu07" && slurm.meeting.port > 0);
        Environment torchrun{{"RANK", "1"},
                             {"WORLD_SIZE", "2"},
                             {"LOCAL_RANK", "1"},
                             {"LOCAL_WORLD_SIZE", "2"},
                             {"MASTER_ADDR", "node1"},
                             {"MASTER_PORT", "29500"}};
        QCOMPARE(launchFrom(torchrun)->meeting.port, 0);
        torchrun["WORLD_SIZE"] = "4";
        QCOMPARE(launchFrom(torchrun)->meeting.inWords(), "node1:29501");
        torchrun.erase("MASTER_ADDR");
        QVERIFY_EXCEPTION_THROWN(launchFrom(torchrun), InputError);
    }
};

HEADROOM_SUITE(PreparationTest)
#include "preparation_test.moc"
