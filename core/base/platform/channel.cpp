#include "core/base/platform/channel.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

namespace headroom {
namespace {

// A peer that never ends its line must not fill this process's memory.
constexpr std::size_t longestLine = std::size_t{64} << 20;

} // namespace

void throwSystemError(const std::string& action) {
    throw std::system_error(errno, std::generic_category(), "cannot " + action);
}

std::pair<Channel, Channel> Channel::connectedPair() {
    int ends[2];
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        throwSystemError("make a socket pair");
    return {Channel(Descriptor(ends[0])), Channel(Descriptor(ends[1]))};
}

bool Channel::send(std::string_view line, std::chrono::milliseconds patience) const {
    const std::string text = std::string(line) + '\n';
    for (std::size_t sent = 0; sent < text.size();) {
        const auto count =
            ::send(socket_.number(), text.data() + sent, text.size() - sent, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (count >= 0) {
            sent += static_cast<std::size_t>(count);
            continue;
        }
        if (errno != EAGAIN && errno != EINTR)
            return false;
        pollfd writable{socket_.number(), POLLOUT, 0};
        if (::poll(&writable, 1, static_cast<int>(patience.count())) == 0)
            return false;
    }
    return true;
}

bool Channel::readMore() {
    if (ended_)
        return false;
    std::array<char, 65536> buffer;
    const auto count = ::recv(socket_.number(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (count > 0)
        pending_.append(buffer.data(), static_cast<std::size_t>(count));
    ended_ = count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR) || pending_.size() > longestLine;
    return count > 0;
}

std::optional<std::string> Channel::receive() {
    do {
        if (const auto end = pending_.find('\n', searched_); end != std::string::npos) {
            std::string line = pending_.substr(0, end);
            pending_.erase(0, end + 1);
            searched_ = 0;
            return line;
        }
        searched_ = pending_.size();
    } while (readMore());
    if (!ended_ || pending_.empty())
        return std::nullopt;
    searched_ = 0;
    return std::exchange(pending_, {});
}

std::optional<std::string> Channel::receiveWithin(std::chrono::milliseconds patience) {
    const auto deadline = std::chrono::steady_clock::now() + patience;
    for (;;) {
        auto line = receive();
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
        if (line || hasEnded() || left.count() <= 0)
            return line;
        waitForAny({this}, left);
    }
}

void Channel::waitForAny(const std::vector<const Channel*>& channels, std::chrono::milliseconds patience) {
    std::vector<pollfd> readable;
    for (const Channel* channel : channels) {
        if (channel->searched_ < channel->pending_.size())
            return;
        if (!channel->ended_)
            readable.push_back({channel->socket_.number(), POLLIN, 0});
    }
    ::poll(readable.data(), readable.size(), static_cast<int>(patience.count()));
}

} // namespace headroom
