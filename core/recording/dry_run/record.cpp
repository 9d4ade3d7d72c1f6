#include "core/recording/dry_run/record.h"

#include "core/base/error.h"
#include "core/base/json_reader.h"
#include "core/base/json_text.h"
#include "core/base/words.h"
#include "core/recording/dry_run/played_ranks.h"
#include "core/recording/dry_run/rank_player.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstring>

namespace headroom {
namespace {

/// Each takes about a GiB while it plays.
constexpr std::size_t mostPlayedRanks = 16;

void checkCardsAreNvidia(const Cluster& hardware) {
    for (const Gpu& gpu : hardware.gpus)
        if (gpu.preset.starts_with("mi"))
            throw InputError("--gpus", fmt::format("a dry run plays only NVIDIA's cards, and not the {}", gpu.name));
}

std::vector<std::filesystem::path> pathsNamedBy(const DryRunJob& job) {
    std::vector<std::filesystem::path> paths{job.python};
    for (const std::string& part : job.command) {
        for (const std::string& word : splitAt(part, " "))
            if (const std::string value = word.substr(word.rfind('=') + 1); value.find('/') != std::string::npos)
                paths.emplace_back(value);
        if (part.find('/') != std::string::npos)
            paths.emplace_back(part); // it may be one path with a space in it
    }
    return paths;
}

std::string endOf(int code) {
    constexpr int afterSignal = 128; // as a shell reports it
    return (code > afterSignal && code < afterSignal + 32 ? ExitStatus{0, code - afterSignal} : ExitStatus{code})
        .inWords();
}

/// Plays the job's rank, and each other rank that turns out to differ from it, and carries their messages.
class Director {
public:
    Director(const DryRunJob& job, const DryRunListener& listener)
        : job_(job), listener_(listener), sandbox_(job.folder, pathsNamedBy(job)) {}

    DryRunRecording run() {
        play(job_.rank);
        attendUntilDone();
        if (wantsSecondRank())
            playSecondRank();

        std::vector<PlayedRank> played;
        DryRunRecording recording;
        for (auto& [rank, part] : parts_) {
            recording.peakReserved = std::max(recording.peakReserved, part.result->peakReserved);
            played.push_back(std::move(*part.result));
        }
        recording.trace = traceOf(played, isPipeline_);
        if (played.size() == 1 && played.front().world > 1 && played.front().hostPeaksOutsideSteps())
            recording.trace.findings.push_back({"host_of_first_rank", Severity::Note,
                                                "One rank stands for all on the host. If only the first loads or "
                                                "saves the whole model, the host needs less than is shown."});
        if (hasUnplayedPeers_)
            recording.trace.confidence.unchecked.push_back(
                {"other ranks", fmt::format("only {} of the ranks that differ were played", played.size())});
        return recording;
    }

private:
    struct Wait {
        std::string answer;
        std::string key;
        Rank sender{};
    };
    struct Part {
        std::unique_ptr<RankPlayer> player; ///< null once it is done
        std::optional<PlayedRank> result;
        std::optional<Wait> wait;
    };

    void play(Rank rank) {
        if (parts_.contains(rank))
            return;
        if (parts_.size() == mostPlayedRanks) {
            hasUnplayedPeers_ = true;
            return;
        }
        report(rank, "starting");
        parts_[rank].player = std::make_unique<RankPlayer>(job_, sandbox_, rank);
    }

    void report(Rank rank, const std::string& text) const {
        if (listener_.progress)
            listener_.progress(rank == job_.rank ? text : fmt::format("rank {}: {}", indexOf(rank), text));
    }

    /// Rank 0 often loads or saves the whole model alone. Counting that for every rank could fail a host that fits.
    [[nodiscard]] bool wantsSecondRank() const {
        const PlayedRank& first = *parts_.begin()->second.result;
        const int onNode = std::min(first.world, job_.hardware.gpusPerNode());
        return parts_.size() == 1 && first.rank == Rank{} && onNode > 1 && first.hostPeaksOutsideSteps() &&
               first.hostPeak() * onNode * 2 > job_.hardware.hostMemory.value_or(32 * GiB);
    }

    void playSecondRank() {
        const auto second = static_cast<Rank>(1);
        isQuiet_ = true;
        try {
            play(second);
            attendUntilDone();
        } catch (const InputError&) { // it may need files that the first rank wrote, which then stands for it
            parts_[second].result.reset();
        }
        if (!parts_[second].result || parts_[second].result->rank != second)
            std::erase_if(parts_, [](const auto& part) { return part.first != Rank{}; });
    }

    void attendUntilDone() {
        for (;;) {
            std::vector<const Channel*> channels;
            for (auto& [rank, part] : parts_)
                attend(rank, part);
            answerWaits();
            for (auto& [rank, part] : parts_)
                if (part.player)
                    channels.insert(channels.end(), {&part.player->process().link(), &part.player->process().output()});
            if (channels.empty())
                return;
            Channel::waitForAny(channels, std::chrono::milliseconds(100));
            if (listener_.cancelled && listener_.cancelled())
                throw DryRunCancelled();
        }
    }

    void relayOutput(Rank rank, Part& part, std::chrono::milliseconds patience) {
        for (int lines = 0; lines < 10'000; ++lines) { // a script that prints without end must not keep Stop waiting
            const auto line = part.player->process().output().receiveWithin(patience);
            if (!line)
                return;
            wantedHub_ = wantedHub_ || mentions(*line, "LocalEntryNotFound") || mentions(*line, "OfflineModeIsEnabled");
            if (listener_.output && !isQuiet_)
                listener_.output(rank == job_.rank ? *line : fmt::format("[rank {}] {}", indexOf(rank), *line));
        }
    }

    void attend(Rank rank, Part& part) {
        while (part.player) {
            relayOutput(rank, part, {});
            auto message = part.player->nextMessage();
            if (message && message->is_object())
                handle(rank, part, std::move(*message));
            else if (!message && part.player->process().link().hasEnded())
                fail(rank, part, "the dry run's sandbox was ended from outside, perhaps for want of memory");
            else if (!message)
                return;
        }
    }

    void handle(Rank rank, Part& part, Json message) {
        const JsonValue fields(&message, {});
        const std::string kind = fields["kind"].text();
        const auto peer = [&] { return static_cast<Rank>(fields["rank"].integer({0, job_.hardware.worldSize() - 1})); };
        if (kind == "progress") {
            report(rank, fields["text"].text());
        } else if (kind == "hint") {
            hints_ += ' ' + fields["text"].text();
        } else if (kind == "refusal") {
            throw InputError({}, fields["text"].text());
        } else if (kind == "fetch") {
            fetch(rank, part, fields);
        } else if (kind == "post") {
            mail_[fields["key"].text()] = fields["data"].text();
        } else if (kind == "peer") {
            isPipeline_ = true;
            play(peer());
        } else if (kind == "collect") {
            part.wait = {fields["answer"].text(), fields["key"].text(), peer()};
        } else if (kind == "recording") {
            const bool endsCommand = fields["ends_command"].boolean();
            keep(part, PlayedRank::from(std::move(message), job_.hardware));
            if (endsCommand)
                finish(rank, part);
        } else if (kind == "exit") {
            ended(rank, part, static_cast<int>(fields["code"].integer({0, 255})));
        }
    }

    /// A shell script may run several programs, such as a check that CUDA works and then the training.
    static void keep(Part& part, PlayedRank played) {
        const auto weight = [](const PlayedRank& each) { return std::pair(each.steps > 0, each.peakReserved); };
        if (!part.result || weight(played) > weight(*part.result))
            part.result = std::move(played);
    }

    void fetch(Rank rank, Part& part, const JsonValue& fields) {
        const std::string path = fields["path"].text();
        report(rank, "downloading " + path.substr(path.rfind('/') + 1));
        const HubPage page = job_.hub ? job_.hub(path) : HubPage{.status = 404};
        const Json head{{"status", page.status}, {"commit", page.commit}, {"error_code", page.errorCode}};
        part.player->answer(fields["answer"].text(), compactJson(head) + '\n' + page.body);
    }

    /// A rank that waits for a message that can no longer come is told so, and goes on with what it has.
    void answerWaits() {
        for (auto& [rank, part] : parts_)
            if (part.wait && !mail_.contains(part.wait->key))
                play(part.wait->sender);
        bool isDeadlock = std::ranges::all_of(parts_, [&](const auto& each) {
            return !each.second.player || (each.second.wait && !mail_.contains(each.second.wait->key));
        });
        for (auto& [rank, part] : parts_) {
            if (!part.player || !part.wait)
                continue;
            const auto sender = parts_.find(part.wait->sender);
            const auto letter = mail_.find(part.wait->key);
            if (letter == mail_.end() && sender != parts_.end() && sender->second.player && !isDeadlock)
                continue;
            part.player->answer(part.wait->answer, letter != mail_.end() ? letter->second : "");
            part.wait.reset();
            isDeadlock = false;
        }
    }

    void ended(Rank rank, Part& part, int code) {
        if (code != 0)
            fail(rank, part, fmt::format("the command {}", endOf(code)));
        if (!part.result)
            fail(rank, part, "the command ended without putting a PyTorch tensor on a GPU");
        finish(rank, part);
    }

    void finish(Rank rank, Part& part) {
        relayOutput(rank, part, std::chrono::milliseconds(50));
        part.player.reset();
    }

    [[noreturn]] void fail(Rank rank, Part& part, const std::string& cause) {
        relayOutput(rank, part, std::chrono::milliseconds(200));
        if (wantedHub_ && !job_.hub)
            hints_ += " A dry run has no network. With --download, Headroom fetches a model's config, tokenizer and "
                      "tensor headers for it.";
        for (const std::filesystem::path& folder : sandbox_.hidden())
            hints_ += fmt::format(" {} cannot be isolated, so it was hidden.", folder.string());
        throw InputError({}, fmt::format("{}{}, so Headroom cannot tell.{}", cause,
                                         rank == job_.rank ? "" : fmt::format(" as rank {}", indexOf(rank)), hints_));
    }

    const DryRunJob& job_;
    const DryRunListener& listener_;
    Sandbox sandbox_;
    std::map<Rank, Part> parts_;
    std::map<std::string, std::string> mail_;
    std::string hints_;
    bool isPipeline_ = false;
    bool hasUnplayedPeers_ = false;
    bool wantedHub_ = false;
    bool isQuiet_ = false;
};

} // namespace

DryRunRecording recordDryRun(const DryRunJob& job, const DryRunListener& listener) {
    if (job.command.empty())
        throw InputError({}, "there is no command to run");
    if (indexOf(job.rank) >= job.hardware.worldSize())
        throw InputError("--rank", fmt::format("must be below the number of GPUs, {}", job.hardware.worldSize()));
    checkCardsAreNvidia(job.hardware);
    return Director(job, listener).run();
}

} // namespace headroom
