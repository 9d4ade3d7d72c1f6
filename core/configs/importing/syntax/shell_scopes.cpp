#include "core/configs/importing/syntax/shell_scopes.h"

#include <algorithm>

namespace headroom {

std::optional<ShellWords> ShellScopes::exchange(const std::string& name, std::optional<ShellWords> value) {
    auto old = variables_.extract(name);
    if (value)
        variables_.emplace(name, std::move(*value));
    return old ? std::optional(std::move(old.mapped())) : std::nullopt;
}

void ShellScopes::set(const std::string& name, std::optional<ShellWords> value) {
    std::optional<ShellWords> old = exchange(name, std::move(value));
    if (!open_.empty())
        open_.back().before.try_emplace(name, std::move(old));
}

void ShellScopes::setLocally(const std::string& name, ShellWords value) {
    const auto command =
        std::find_if(open_.rbegin(), open_.rend(), [](const Scope& scope) { return scope.block == Block::Command; });
    if (command != open_.rend())
        command->locals.insert(name);
    set(name, std::move(value));
}

void ShellScopes::startNextBranch() {
    if (!isIn(Block::Condition) && !isIn(Block::Chain))
        return;
    for (const auto& [name, before] : open_.back().before)
        if (std::optional<ShellWords> given = exchange(name, before))
            open_.back().ofEarlierBranches.try_emplace(name, std::move(*given));
}

void ShellScopes::close(Block block) {
    if (!isIn(block))
        return;
    const bool isUnsure = block == Block::Condition || block == Block::Chain;
    startNextBranch();
    Scope scope = std::move(open_.back());
    open_.pop_back();
    for (const auto& [name, before] : scope.before) {
        std::optional<ShellWords> value = exchange(name, before);
        if (isUnsure && (!value || value->empty()) && scope.ofEarlierBranches.contains(name))
            value = std::move(scope.ofEarlierBranches[name]);
        if (isUnsure && value && !value->empty())
            value->front().doubts.insert(name);
        if (block != Block::Subshell && !scope.locals.contains(name))
            set(name, std::move(value));
    }
}

void ShellScopes::closeDownTo(std::size_t depth) {
    while (open_.size() > depth)
        close(open_.back().block);
}

} // namespace headroom
