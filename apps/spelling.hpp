#pragma once

#include <string>
#include <vector>

namespace krylith::app {

/// "; did you mean NAME?" for the known name that `word` most likely stands for, or nothing if none is close.
std::string did_you_mean(const std::string& word, const std::vector<std::string>& known,
                         const std::string& prefix = "");

}  // namespace krylith::app
