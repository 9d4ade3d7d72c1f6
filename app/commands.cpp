#include "app/command.h"

namespace headroom {

Command predictCommand();
Command dryRunCommand();
Command probeCommand();
Command balanceCommand();
std::vector<Command> whatIfCommands();
std::vector<Command> ownRunCommands();
std::vector<Command> exchangeCommands();
Command accuracyCommand();
Command listCommand();
Command schemaCommand();

std::span<const Command> allCommands() {
    static const std::vector<Command> commands = [] {
        std::vector<Command> all{predictCommand(), dryRunCommand()};
        for (const std::vector<Command>& group : {whatIfCommands(),
                                                  {balanceCommand(), probeCommand()},
                                                  ownRunCommands(),
                                                  exchangeCommands(),
                                                  {accuracyCommand(), listCommand(), schemaCommand()}})
            all.insert(all.end(), group.begin(), group.end());
        return all;
    }();
    return commands;
}

} // namespace headroom
