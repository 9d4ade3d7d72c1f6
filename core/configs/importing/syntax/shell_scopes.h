#pragma once

#include "core/configs/importing/syntax/shell.h"

#include <optional>

namespace headroom {

/// Decides which of the assignments inside a script's blocks outlive them.
///
/// Conditions are not evaluated. Inside a branch its own assignments hold. After it, the value from before stands, or
/// else that of the first branch that gave one, and the variable is marked as in doubt.
class ShellScopes {
public:
    enum class Block : std::uint8_t {
        Condition, ///< if, case or a loop
        Chain,     ///< what follows && or ||
        Group,
        Subshell,
        Command, ///< one command or call, with the variables that are its own
    };

    explicit ShellScopes(ShellVariables& variables) : variables_(variables) {}

    [[nodiscard]] std::size_t depth() const { return open_.size(); }
    [[nodiscard]] bool isIn(Block block) const { return !open_.empty() && open_.back().block == block; }

    void open(Block block) { open_.push_back({block}); }
    /// Does nothing unless the innermost block is of this kind, as scripts are often pasted in part.
    void close(Block block);
    void closeDownTo(std::size_t depth);
    void startNextBranch();

    /// An empty value unsets it.
    void set(const std::string& name, std::optional<ShellWords> value);
    /// Until the innermost command ends.
    void setLocally(const std::string& name, ShellWords value);

private:
    struct Scope {
        Block block;
        std::map<std::string, std::optional<ShellWords>> before;
        ShellVariables ofEarlierBranches;
        std::set<std::string> locals;
    };

    /// Gives the value that was there.
    std::optional<ShellWords> exchange(const std::string& name, std::optional<ShellWords> value);

    ShellVariables& variables_;
    std::vector<Scope> open_;
};

} // namespace headroom
