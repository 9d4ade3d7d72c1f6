// A command such as `PYTHONPATH=. python train.py` would lose the dry run's Python side, so every process that loads
// the null GPU puts it back before the interpreter starts.
#include <cstdlib>
#include <string>

namespace {

[[gnu::constructor]] void keepDryRunOnPythonPath() {
    const char* const own = std::getenv("HEADROOM_DRY_RUN_PYTHON");
    const char* const given = std::getenv("PYTHONPATH");
    const std::string path = given != nullptr ? given : "";
    if (own != nullptr && !path.starts_with(own))
        ::setenv("PYTHONPATH", (path.empty() ? own : own + (':' + path)).c_str(), 1);
}

} // namespace
