#include "core/configs/importing/syntax/slurm_options.h"

#include "core/base/words.h"

#include <algorithm>

namespace headroom {
namespace {

/// "gpu:a100:2,lscratch:64" asks for two. Empty if it asks for no GPU.
std::string gpusInResources(std::string_view resources) {
    for (const std::string& resource : splitAt(resources, ","))
        if (const std::vector<std::string> parts = splitAt(resource, ":"); !parts.empty() && parts.front() == "gpu")
            return std::all_of(parts.back().begin(), parts.back().end(), isDecimalDigit) ? parts.back() : "1";
    return {};
}

} // namespace

void readSlurmOption(std::string_view comment, int line, ShellScript& script, ShellVariables& variables) {
    const std::vector<std::string> parts = splitAt(comment, " \t=");
    if (parts.size() < 3 || parts[0] != "#SBATCH")
        return;
    const std::string name = parts[1] == "-N" ? "nodes" : parts[1].substr(std::min<std::size_t>(2, parts[1].size()));
    const ShellWord value{.text = name == "gres"            ? gpusInResources(parts[2])
                                  : name == "gpus-per-node" ? gpusInResources("gpu:" + parts[2])
                                                            : parts[2],
                          .line = line};
    if (value.text.empty())
        return;
    script.batchOptions[name == "gres" ? "gpus-per-node" : name] = value;
    for (const std::string& variable :
         splitAt(name == "nodes"                       ? "SLURM_NNODES SLURM_JOB_NUM_NODES"
                 : isAmong(name, "gres gpus-per-node") ? "SLURM_GPUS_ON_NODE SLURM_GPUS_PER_NODE"
                                                       : "",
                 " "))
        variables[variable] = {value};
}

} // namespace headroom
