#include "core/simulation/storage.h"

namespace headroom::sim {

void Storage::release(Block* block) {
    if (block->usedElsewhere)
        block->ledger->freeInUse(block->id);
    else
        block->ledger->free(block->id);
    delete block;
}

} // namespace headroom::sim
