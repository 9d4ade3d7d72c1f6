#pragma once

#include "core/configs/importing/hub.h"

namespace headroom::ui {

/// Downloads a model's config. It blocks, times out if the server is silent, and limits the size of the reply.
/// Needs a QCoreApplication, and works on any thread.
HttpReply httpGet(const std::string& url, const std::string& token, const std::function<bool()>& cancelled = {});

} // namespace headroom::ui
