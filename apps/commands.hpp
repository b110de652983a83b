#pragma once

#include "command.hpp"

namespace krylith::app {

Command convert_command();
Command generate_command();

}  // namespace krylith::app
