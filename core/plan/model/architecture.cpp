#include "core/plan/model/architecture.h"

#include <algorithm>

namespace headroom {

std::string Architecture::pathOf(ModuleId id) const {
    if (id == ModuleId::None || id == ModuleId::Root)
        return {};
    const Module& module = (*this)[id];
    return module.parent == ModuleId::Root ? module.name : pathOf(module.parent) + "." + module.name;
}

std::string Architecture::pathOf(ParameterId id) const {
    const Parameter& parameter = (*this)[id];
    return parameter.module == ModuleId::Root ? parameter.name : pathOf(parameter.module) + "." + parameter.name;
}

ModuleId Architecture::blockOf(ModuleId id) const {
    while (id != ModuleId::None && (*this)[id].kind != ModuleKind::Block)
        id = (*this)[id].parent;
    return id;
}

std::vector<ParameterId> Architecture::parametersUnder(ModuleId id) const {
    std::vector<ParameterId> found;
    std::vector<ModuleId> waiting{id};
    while (!waiting.empty()) {
        const Module& module = (*this)[waiting.back()];
        waiting.pop_back();
        found.insert(found.end(), module.parameters.begin(), module.parameters.end());
        waiting.insert(waiting.end(), module.children.begin(), module.children.end());
    }
    std::sort(found.begin(), found.end());
    found.erase(std::unique(found.begin(), found.end()), found.end());
    return found;
}

Elements Architecture::parameterCount() const {
    Elements count;
    for (const Parameter& parameter : parameters)
        count += parameter.unpacked.value_or(parameter.shape).elements();
    return count;
}

Elements Architecture::trainableCount() const {
    Elements count;
    for (const Parameter& parameter : parameters)
        if (parameter.trainable)
            count += parameter.elements();
    return count;
}

std::vector<ParameterId> Architecture::allParameters() const {
    std::vector<ParameterId> all(parameters.size());
    for (std::size_t index = 0; index < all.size(); ++index)
        all[index] = static_cast<ParameterId>(index);
    return all;
}

std::vector<ParameterId> Architecture::trainedParameters() const {
    std::vector<ParameterId> trained = allParameters();
    std::erase_if(trained, [this](ParameterId parameter) { return !(*this)[parameter].trainable; });
    return trained;
}

} // namespace headroom
