#include "core/recording/dry_run/rank_player.h"

#include "core/base/error.h"
#include "core/base/format.h"
#include "core/base/platform/this_process.h"
#include "core/plan/catalog/overheads.h"
#include "core/trace/trace_file.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <utility>

namespace headroom {
namespace {

// Inside the sandbox. The kit's own path may hold a space or a colon, which LD_PRELOAD cannot.
const std::string kitInside = "/run/headroom/kit";
const std::string mailInside = "/run/headroom/mail";

std::string cardList(const Cluster& hardware) {
    std::string lines;
    for (const Gpu& gpu : hardware.gpus) {
        std::string name = gpu.name;
        std::ranges::replace(name, '\n', ' ');
        lines += fmt::format("{} {} {} {} NVIDIA {:.200}\n", gpu.capacity.count(), overheadOn(gpu, {}).context.count(),
                             gpu.computeCapability.major, gpu.computeCapability.minor, name);
    }
    return lines;
}

std::filesystem::path programsOf(const std::filesystem::path& python) {
    std::error_code ignored;
    // Not resolved: a virtual environment's python is a link to the system's.
    const std::filesystem::path given = std::filesystem::absolute(python, ignored);
    for (const auto& interpreter : {given / "bin/python", given / "python", given})
        if (std::filesystem::is_regular_file(interpreter, ignored))
            return interpreter.parent_path();
    throw InputError("--python", fmt::format("{} is neither an interpreter nor an environment", python.string()));
}

Environment variablesFor(const DryRunJob& job, Rank rank) {
    Environment inherited = currentEnvironment();
    const auto putFirst = [&](const char* name, const std::string& folder) {
        return Environment::value_type(name, inherited[name].empty() ? folder : folder + ':' + inherited[name]);
    };
    Environment variables{{"HEADROOM_NULL_GPUS", cardList(job.hardware)},
                          {"HEADROOM_DRY_RUN_KIT", kitInside},
                          {"HEADROOM_DRY_RUN_PYTHON", kitInside + "/python"},
                          {"HEADROOM_DRY_RUN_MAIL", mailInside},
                          {"HEADROOM_DRY_RUN_RANK", std::to_string(indexOf(rank))},
                          {"HEADROOM_DRY_RUN_NODES", std::to_string(job.hardware.nodes)},
                          {"HEADROOM_DRY_RUN_STEPS", std::to_string(job.steps)},
                          putFirst("LD_LIBRARY_PATH", kitInside),
                          putFirst("LIBRARY_PATH", kitInside),
                          {"TRITON_LIBCUDA_PATH", kitInside},
                          {"PYTHONUNBUFFERED", "1"},
                          {"PYTHONFAULTHANDLER", "1"},
                          {"no_proxy", "*"},
                          // These would wait for a network, or fail for want of one.
                          {"WANDB_MODE", "disabled"},
                          {"SWANLAB_MODE", "disabled"},
                          {"COMET_MODE", "disabled"},
                          {"AXOLOTL_DO_NOT_TRACK", "1"},
                          {"HF_HUB_DISABLE_TELEMETRY", "1"},
                          {"HF_HUB_DISABLE_XET", "1"},
                          {"HF_HUB_ENABLE_HF_TRANSFER", "0"},
                          {"HF_DATASETS_OFFLINE", "1"}};
    if (job.hub)
        variables.insert({{"HEADROOM_DRY_RUN_DOWNLOADS", "1"}, {"HF_HUB_ETAG_TIMEOUT", "3600"}});
    else
        variables["HF_HUB_OFFLINE"] = "1";
    if (job.keepsBatches)
        variables["HEADROOM_DRY_RUN_KEEPS_BATCHES"] = "1";
    if (!job.python.empty())
        variables.insert(putFirst("PATH", programsOf(job.python)));
    return variables;
}

std::vector<std::string> argumentsFor(const DryRunJob& job, const Sandbox& sandbox, Rank rank) {
    std::vector<std::string> words = sandbox.arguments();
    for (const auto& part : std::filesystem::directory_iterator(dryRunKit())) {
        const std::string inside = kitInside + '/' + part.path().filename().string();
        if (part.is_symlink() && std::filesystem::read_symlink(part).is_relative())
            words.insert(words.end(), {"--symlink", std::filesystem::read_symlink(part), inside});
        else
            words.insert(words.end(), {"--ro-bind", std::filesystem::canonical(part), inside});
    }
    // This machine's own cards say nothing of those that are played.
    words.insert(words.end(), {"--dir", mailInside, "--unsetenv", "CUDA_VISIBLE_DEVICES"});
    for (const auto& [name, value] : variablesFor(job, rank))
        words.insert(words.end(), {"--setenv", name, value});
    words.insert(words.end(), {"/bin/bash", kitInside + "/supervise.sh"});
    if (job.command.size() == 1 && job.command.front().find_first_of(" \n") != std::string::npos)
        words.insert(words.end(), {"/bin/bash", "-c"});
    // An interpreter such as /usr/bin/python3.12 shares its folder with others.
    std::error_code ignored;
    const bool namesPython = job.command.front() == "python" || job.command.front() == "python3";
    words.push_back(namesPython && std::filesystem::is_regular_file(job.python, ignored)
                        ? std::filesystem::absolute(job.python).string()
                        : job.command.front());
    words.insert(words.end(), job.command.begin() + 1, job.command.end());
    return words;
}

} // namespace

std::filesystem::path dryRunKit() {
    std::filesystem::path kit = executablePath().parent_path().parent_path() / "lib/headroom/dry-run";
    if (std::error_code ignored; !std::filesystem::exists(kit / "libcuda.so.1", ignored))
        throw InputError({}, "has no null GPU, so this installation cannot do dry runs", kit.string());
    return kit;
}

RankPlayer::RankPlayer(const DryRunJob& job, const Sandbox& sandbox, Rank rank)
    : process_(sandbox.program(), argumentsFor(job, sandbox, rank)) {}

std::optional<Json> RankPlayer::nextMessage() {
    while (const auto line = process_.link().receive()) {
        const std::size_t space = line->find(' ');
        if (space == std::string::npos || line->size() < space + 3)
            continue;
        std::string& text = unfinished_[line->substr(0, space)];
        text.append(*line, space + 3);
        if (std::ssize(text) > largestTraceFile.count())
            throw InputError({}, fmt::format("the recording is larger than {}; try less gradient accumulation",
                                             formatBytes(largestTraceFile)));
        if ((*line)[space + 1] == '.')
            return Json::parse(std::exchange(text, {}), nullptr, false);
    }
    return std::nullopt;
}

void RankPlayer::answer(const std::string& name, const std::string& bytes) {
    process_.link().send(fmt::format("{} {}\n{}", name, bytes.size() + 1, bytes), std::chrono::seconds(60));
}

} // namespace headroom
