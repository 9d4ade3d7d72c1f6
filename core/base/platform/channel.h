#pragma once

#include "core/base/platform/descriptor.h"

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace headroom {

/// Throws std::system_error for errno, saying what could not be done.
[[noreturn]] void throwSystemError(const std::string& action);

/// Lines of text in both directions over a connected socket. One thread may send while another receives.
class Channel {
public:
    Channel() = default;
    explicit Channel(Descriptor socket) : socket_(std::move(socket)), ended_(false) {}

    static std::pair<Channel, Channel> connectedPair();

    /// False if the other end has gone, or has read nothing for `patience`.
    bool send(std::string_view line, std::chrono::milliseconds patience = std::chrono::seconds(5)) const;

    /// The next whole line, if one has arrived. Never blocks.
    std::optional<std::string> receive();
    std::optional<std::string> receiveWithin(std::chrono::milliseconds patience);

    /// The other end has closed, and receive() has given everything that it sent.
    [[nodiscard]] bool hasEnded() const { return ended_ && pending_.empty(); }

    [[nodiscard]] const Descriptor& descriptor() const { return socket_; }

    /// Returns once any of them may have something to receive, a signal arrives or the time is up.
    static void waitForAny(const std::vector<const Channel*>& channels, std::chrono::milliseconds patience);

private:
    bool readMore();

    Descriptor socket_;
    std::string pending_;
    std::size_t searched_ = 0; ///< this much of pending_ has no line break
    bool ended_ = true;
};

} // namespace headroom
