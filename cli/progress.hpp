// One line on standard error with the share done, the rate and the time left.
#pragma once

#include "onefold/core/pair_job.hpp"

namespace onefold::cli {

// Empty unless standard error is a terminal. The line is erased at the end, or when the last copy goes.
Progress progress_meter();

// Until the process ends, Ctrl-C and SIGTERM print `hint`, which must be static, and end it at once.
void on_interrupt_say(const char* hint);

}  // namespace onefold::cli
