#pragma once

#include "core/reports/report.h"

namespace headroom {

/// The subject without any credential, in its plans, their findings or its measurements.
ReportSubject shareableSubject(ReportSubject subject);

} // namespace headroom
