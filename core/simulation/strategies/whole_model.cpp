#include "core/simulation/strategies/whole_model.h"

#include "core/plan/sharding/groups.h"
#include "core/simulation/strategies/strategy.h"

namespace headroom::sim {

WholeModel::WholeModel(Engine& engine, const Plan& plan)
    : engine_(engine), plan_(plan), parameters_(plan.model->parameters.size()) {}

Storage WholeModel::make(ParameterId parameter, DType type, Place place) {
    const Parameter& described = (*plan_.model)[parameter];
    return engine_.allocate({.name = engine_.nameOf(parameter),
                             .shape = described.shape,
                             .module = described.module,
                             .type = type,
                             .category = Category::Parameters,
                             .place = place});
}

void WholeModel::build(Place place) {
    for (std::size_t index = 0; index < parameters_.size(); ++index)
        create(static_cast<ParameterId>(index), place);
}

void WholeModel::create(ParameterId parameter, Place place) {
    const Parameter& described = (*plan_.model)[parameter];
    const DType loadType = plan_.training.loadType;
    // bitsandbytes quantises on the GPU, one matrix at a time.
    const Storage unpacked = described.unpacked ? engine_.allocate({.name = "weight before it is quantised",
                                                                    .shape = *described.unpacked,
                                                                    .module = described.module,
                                                                    .type = loadType,
                                                                    .place = Place::onGpu(place.gpu)})
                                                : Storage();
    parameters_[indexOf(parameter)] =
        make(parameter, described.unpacked || described.isAdapter ? storedTypeOf(plan_, parameter) : loadType, place);
}

void WholeModel::load(ParameterId parameter, Place place) {
    create(parameter, place);
    move(parameter, place);
}

void WholeModel::loadAll() {
    if (!plan_.training.quantization) {
        build();
        return moveAll();
    }
    for (const ParameterId parameter : plan_.model->allParameters())
        create(parameter, Place::onGpu());
    moveAll();
}

void WholeModel::move(ParameterId parameter, Place place) {
    Storage& held = parameters_[indexOf(parameter)];
    const DType type = storedTypeOf(plan_, parameter);
    if (held && held.record().type != type)
        held = make(parameter, type, held.record().place);
    if (!held || held.record().place != place)
        held = make(parameter, type, place);
}

void WholeModel::moveAll(Place place) {
    for (std::size_t index = 0; index < parameters_.size(); ++index)
        move(static_cast<ParameterId>(index), place);
    createBuffers([place](ModuleId) { return place; });
}

void WholeModel::createBuffers(const std::function<Place(ModuleId)>& placeOf) {
    buffers_.clear();
    for (const ModelBuffer& buffer : plan_.model->buffers)
        buffers_.push_back(engine_.allocate({.name = engine_.ledger().keep(buffer.name),
                                             .shape = buffer.shape,
                                             .module = buffer.module,
                                             .type = buffer.type,
                                             .category = Category::Parameters,
                                             .place = placeOf(buffer.module)}));
}

void WholeModel::releaseAll() {
    for (Storage& parameter : parameters_)
        parameter.reset();
}

} // namespace headroom::sim
