#pragma once

#include "core/configs/importing/hub.h"
#include "core/recording/dry_run/dry_run_job.h"

namespace headroom::ui {

/// Downloads a model's config. It blocks, times out if the server is silent, and limits the size of the reply.
/// Needs a QCoreApplication, and works on any thread.
HttpReply httpGet(const std::string& url, const std::string& token, const std::function<bool()>& cancelled = {});

/// Answers a dry run's requests for pages of the hub, and remembers them for its later runs. The same needs apply.
HubMirror hubMirror(std::function<bool()> cancelled);

} // namespace headroom::ui
