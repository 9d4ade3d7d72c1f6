#pragma once

#include "core/plan/input_files.h"

#include <string>
#include <vector>

namespace headroom {

struct ValueOrigin {
    std::string key;
    std::string value;
    std::string from; ///< says so if the value has been changed since
};

struct ImportRemark {
    std::string kind; ///< "Not modelled", "Adjusted", "Assumed" or "Left out"
    std::string message;
    std::string from; ///< may be empty
};

/// A plan's "imported" key, for people. Whatever is malformed in it is left out.
struct Origins {
    std::vector<ImportedFile> files;
    std::vector<ValueOrigin> values;
    std::vector<ImportRemark> remarks;
    bool hasOtherModel = false; ///< than it was imported with
    std::string modelName;      ///< what the files call the model, if it is still that one
};

Origins originsOf(const PlanDocument& document);

/// What `headroom import` prints.
std::string originsText(const Origins& origins);

} // namespace headroom
