#pragma once

#include "core/configs/importing/syntax/config_node.h"
#include "core/configs/importing/syntax/shell.h"

namespace headroom {

/// The one command of a script that starts training, taken apart.
struct LaunchLine {
    std::string launcher; ///< "torchrun", "deepspeed", "accelerate", "colossalai", "tune", "python" or empty
    std::string program;  ///< the script, module or recipe, without its folder
    ConfigNode launcherFlags;
    ConfigNode flags;     ///< the program's. Its `end` is that of the command
    ConfigNode overrides; ///< key=value words
    ConfigNode operands;  ///< the program's other words
    ConfigNode environment;
    ConfigNode batchOptions;
    std::map<std::string, ShellWord> writtenFiles;
    std::set<std::string> doubts; ///< variables that the command uses, and that are set under a condition
    std::set<std::string> sourcedFiles;
    /// A word before the script that may start it several times, such as mpirun or $LAUNCHER.
    std::string unknownLauncher;
    std::string unknownLauncherWord; ///< one among a known launcher's flags, such as $DISTRIBUTED_ARGS

    void setFile(const std::string& name);
};

/// Takes a script, one launch line, or just its flags. Throws InputError if it starts no training, or several.
LaunchLine parseLaunchLine(std::string_view text);

} // namespace headroom
