#include "runtime/process/rank_process.h"

#include "core/base/json_text.h"
#include "core/base/platform/sockets.h"
#include "core/base/platform/this_process.h"
#include "core/probe/local_probe.h"
#include "runtime/cpu/cpu_device.h"
#include "runtime/device/cuda_backend.h"
#include "runtime/device/out_of_memory.h"
#include "runtime/train/train_rank.h"
#include "runtime/twins/kernel_check.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <condition_variable>
#include <thread>
#include <utility>

namespace headroom::runtime {
namespace {

std::string toHex(const std::string& bytes) {
    std::string text;
    for (const char byte : bytes)
        text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
    return text;
}

std::string fromHex(const std::string& text) {
    std::string bytes;
    for (std::size_t at = 0; at < text.size(); at += 2)
        bytes += static_cast<char>(std::stoi(text.substr(at, 2), nullptr, 16));
    return bytes;
}

/// The training thread's side of the link, and the thread that keeps it alive.
class CoordinatorLink : public Store {
public:
    explicit CoordinatorLink(Channel channel) : channel_(std::move(channel)) {
        std::thread([this] { listen(); }).detach();
    }

    void send(const char* type, Json message = Json::object()) {
        message["type"] = type;
        const std::lock_guard lock(sending_);
        channel_.send(compactJson(message), std::chrono::hours(24)); // the coordinator may be suspended
    }

    Json job() { return await("job"); }
    void set(const std::string& key, const std::string& value) override {
        send("set", {{"key", key}, {"value", toHex(value)}});
    }

    std::string get(const std::string& key) override {
        send("get", {{"key", key}});
        return fromHex(await(key).at("value"));
    }

    [[nodiscard]] std::string localAddress() const override {
        const std::string own = localAddressOf(channel_);
        return own.starts_with("127.") ? coordinatorAddress : own;
    }

    std::string coordinatorAddress;
    std::atomic<bool> isWaiting = true;

private:
    Json await(const std::string& key) {
        std::unique_lock lock(receiving_);
        arrived_.wait(lock, [&] { return received_.contains(key); });
        return received_[key];
    }

    void listen() {
        constexpr std::chrono::milliseconds pulse{250};
        auto lastPulse = std::chrono::steady_clock::now();
        for (auto worked = trainerClock_.used(); !channel_.hasEnded();) {
            if (const auto line = channel_.receiveWithin(pulse)) {
                const Json message = Json::parse(*line, nullptr, false);
                if (!message.is_object() || message.contains("dismissed"))
                    std::_Exit(message.is_object() ? 0 : 2);
                const std::lock_guard lock(receiving_);
                received_[message.value("key", "job")] = message;
                arrived_.notify_all();
            }
            if (std::chrono::steady_clock::now() - lastPulse < pulse)
                continue;
            lastPulse = std::chrono::steady_clock::now();
            const auto before = std::exchange(worked, trainerClock_.used());
            send(worked != before ? "working" : isWaiting ? "waiting" : "idle");
        }
        std::_Exit(2);
    }

    Channel channel_;
    ThreadClock trainerClock_;
    std::mutex sending_;
    std::mutex receiving_;
    std::condition_variable arrived_;
    std::map<std::string, Json> received_;
};

void runJob(CoordinatorLink& link, std::vector<std::unique_ptr<Device>>& owned) {
    const Json job = link.job();
    link.coordinatorAddress = job.at("address");
    const Plan plan = PlanDocument(job.at("plan")).resolve();
    const HostResources host = readHostResources();
    const int localCount = job.at("local_count");
    const int threads = job.at("threads") > 0 ? job.at("threads").get<int>() : std::max(1, host.cores / localCount);
    const bool onCpu = job.at("backend") == "cpu";

    std::vector<Device*> devices;
    for (int index = 0; index < gpusPerProcessOf(plan); ++index) {
        const DeviceSettings settings{static_cast<Rank>(job.at("rank").get<int>()), job.at("ranks"),
                                      job.at("local_index").get<int>() + index, threads, &link};
        devices.push_back(
            owned.emplace_back(onCpu ? makeCpuDevice(settings) : cudaBackend().makeDevice(settings)).get());
        selfTest(*devices.back());
    }
    Json measurements = Json::array();
    link.isWaiting = false;
    if (job.at("steps") > 0) {
        const auto report = [&](const Progress& progress) { link.send("progress", {{"progress", toJson(progress)}}); };
        for (const RankMeasurement& measurement :
             train(plan, devices,
                   {job.at("steps"), job.at("seed"), onCpu, hostAllowance(host) / localCount, threads, report,
                    &link.isWaiting}))
            measurements.push_back(toJson(measurement));
    }
    link.send("done", {{"measurements", measurements}});
}

} // namespace

void serveRank(Channel channel) {
    becomeExpendable();
    keepFreedMemory();
    CoordinatorLink link(std::move(channel));
    // Kept to the end: a rank that closed its connections would make the others fail in its place.
    std::vector<std::unique_ptr<Device>> devices;
    try {
        runJob(link, devices);
    } catch (const OutOfMemoryError& error) {
        link.send("out_of_memory", {{"allocation", toJson(error.allocation())}});
    } catch (const std::exception& error) {
        link.send("error", {{"message", error.what()}});
    }
    for (;;)
        std::this_thread::sleep_for(std::chrono::hours(1));
}

} // namespace headroom::runtime
