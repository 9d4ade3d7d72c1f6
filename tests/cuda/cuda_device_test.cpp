#include "core/base/json_reader.h"
#include "core/evidence/probes/hardware.h"
#include "runtime/cuda/checks.h"
#include "runtime/cuda/cuda_device.h"
#include "runtime/device/out_of_memory.h"
#include "runtime/twins/kernel_check.h"
#include "tests/cuda/fake_gpu.h"
#include "tests/support/local_world.h"
#include "tests/support/strategies.h"
#include "tests/support/suite.h"

#include <nlohmann/json.hpp>

using namespace headroom;

using namespace headroom::test;
using runtime::headroomCudaBackend;

/// The CUDA back end's host code, and the kernels as a GPU's threads run them, against the double.
class CudaDeviceTest : public QObject {
    Q_OBJECT

    static PlanDocument smallPlan(const Json& model, int ranks, const std::string& strategy) {
        return tinyPlan(model, ranks,
                        "{'training': {'micro_batch': 1, 'sequence_length': 6, 'gradient_accumulation': 2, "
                        "'checkpointing': 'full'}, 'strategy': " +
                            strategy + "}");
    }

    static void runSelfTest(int ranks) {
        onEveryRank(ranks, headroomCudaBackend.makeDevice, [](runtime::Device& device) { runtime::selfTest(device); });
    }

    FakeGpu& gpu_ = FakeGpu::get();

private slots:
    void init() { gpu_.reset(); }

    void cleanup() {
        QVERIFY2(gpu_.faults.empty(), gpu_.faults.empty() ? "" : gpu_.faults.front().c_str());
        QVERIFY(gpu_.blocks.empty());
    }

    void theSelfTestPasses() {
        runSelfTest(3);
        gpu_.lanes = 5;
        runSelfTest(1);
    }

    void theSelfTestPassesOnMixedCards() {
        gpu_.cardWithoutBf16 = 1;
        runSelfTest(2);
    }

    void theSelfTestCatchesAFaultyCard() {
        gpu_.spoilsProducts = true;
        QVERIFY_EXCEPTION_THROWN(runSelfTest(1), runtime::DeviceError);
    }

    void everyStrategyLearnsAsOnTheCpu_data() {
        QTest::addColumn<QString>("strategy");
        QTest::addColumn<int>("ranks");
        for (const StrategyCase& each : trainedStrategies())
            QTest::newRow(each.name) << QString::fromStdString(each.json) << 2;
        QTest::newRow("hybrid") << "{'kind': 'fsdp2', 'shard_size': 2}" << 4;
    }

    void everyStrategyLearnsAsOnTheCpu() {
        QFETCH(QString, strategy);
        QFETCH(int, ranks);
        for (const Json& model : {tinyLlama(), tinyGpt2()}) {
            const Plan plan = smallPlan(model, ranks, strategy.toStdString()).resolve();
            const RankMeasurement onGpu = trainLocally(plan, 2, headroomCudaBackend.makeDevice).back();
            const RankMeasurement onCpu = trainLocally(plan, 2).back();
            QVERIFY(std::abs(onGpu.losses.back() - onCpu.losses.back()) < 1e-4);
            QCOMPARE(onGpu.peakTensor, onCpu.peakTensor);
        }
    }

    void theDoubleCatchesAMissingWait() {
        gpu_.ignoresEvents = true;
        trainLocally(smallPlan(tinyLlama(), 2, "{'kind': 'fsdp2'}").resolve(), 1, headroomCudaBackend.makeDevice);
        QVERIFY(!gpu_.faults.empty() && gpu_.faults.front().ends_with("races with another stream"));
        gpu_.faults.clear();
    }

    void sizesAreReportedAndAdopted() {
        const PlanDocument plan = smallPlan(tinyLlama(), 2, "{'kind': 'ddp'}").with("cluster.gpus.0.name", "Double");
        const ProbeResult result{.ran = {plan},
                                 .ranks = trainLocally(plan.resolve(), 1, headroomCudaBackend.makeDevice)};
        const Gpu card = withMeasuredSizes(plan, result).resolve().cluster.gpus.front();
        QCOMPARE(card.capacity, 16 * GiB);
        QCOMPARE(card.context.value(), Bytes(FakeGpu::contextBytes));
        QCOMPARE(card.nccl.value(), Bytes(FakeGpu::ncclBytes));
        QVERIFY(!withMeasuredSizes(plan.with("cluster.nodes", 2), result).resolve().cluster.gpus.front().nccl);
        QCOMPARE(result.ranks.front().memory.free.value(), 16 * GiB - Bytes(FakeGpu::contextBytes));
    }

    void aFullCardIsOutOfMemory() {
        gpu_.capacity = FakeGpu::contextBytes + (500 << 10);
        QVERIFY_EXCEPTION_THROWN(trainLocally(tinyPlan(tinyLlama(), 1).resolve(), 1, headroomCudaBackend.makeDevice),
                                 runtime::OutOfMemoryError);
    }

    void aLibrarysOwnShortageIsOutOfMemory() {
        gpu_.cardFullForCublas = 1;
        const PlanDocument plan =
            smallPlan(tinyLlama(), 2, "{'kind': 'device_map', 'device_map': {'': 0, 'lm_head': 1}}");
        std::optional<FailedAllocation> failure;
        try {
            trainLocally(plan.resolve(), 1, headroomCudaBackend.makeDevice);
        } catch (const runtime::OutOfMemoryError& error) {
            const Json sent = toJson(error.allocation());
            failure = readFailedAllocation(JsonValue(&sent, ""));
        }
        QCOMPARE(failure.value().inWords(), "Rank 1 ran out of memory in the first step: no room for what "
                                            "cublasGemmStridedBatchedEx needs for itself");
    }

    void ncclsShortageIsToldFromItsOtherFailures() {
        const auto isShortage = [] {
            try {
                runtime::check(ncclUnhandledCudaError, "ncclAllReduce");
            } catch (const runtime::DeviceError& error) {
                return dynamic_cast<const runtime::DeviceFullError*>(&error) != nullptr;
            }
            return false;
        };
        QVERIFY(!isShortage());
        gpu_.isFullForNccl = true;
        QVERIFY(isShortage());
    }

    void lateNcclErrorsAreNoticed() {
        QVERIFY_EXCEPTION_THROWN(onEveryRank(2, headroomCudaBackend.makeDevice,
                                             [&](runtime::Device& device) {
                                                 (void)device.splitWorld(0);
                                                 gpu_.failsLater = true;
                                                 device.synchronize(runtime::Stream::Compute);
                                             }),
                                 runtime::DeviceError);
        // A rank that failed while it was joining the group leaves its buffer to the process's end.
        gpu_.blocks.clear();
        gpu_.reserved = {};
    }
};

HEADROOM_SUITE(CudaDeviceTest)
#include "cuda_device_test.moc"
