#pragma once

#include <nlohmann/json_fwd.hpp>

#include "bench/examination.hpp"
#include "bench/scale_model.hpp"

namespace krylith::app {

std::string summary(const bench::Examination& found, const std::vector<bench::Finding>& findings);
nlohmann::ordered_json to_json(const bench::Examination& found, const std::vector<bench::Finding>& findings);

/// Collective. The network that a report of `krylith doctor` describes.
bench::Network read_network(const Communicator& ranks, const std::string& path);

}  // namespace krylith::app
