#pragma once

#include "core/configs/importing/syntax/shell.h"

namespace headroom {

/// If the comment is an #SBATCH line, notes its option, and the variables that Slurm sets from it.
void readSlurmOption(std::string_view comment, int line, ShellScript& script, ShellVariables& variables);

} // namespace headroom
