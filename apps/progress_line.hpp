#pragma once

#include <krylith/report.hpp>
#include <string>

#include "core/stopwatch.hpp"

namespace krylith::app {

/// Such as "12.3 ms" or "4 min 10 s".
std::string duration(double seconds);

/// Shows a solve's progress: one line that is redrawn on a terminal, and an occasional plain one in a log.
class ProgressLine {
public:
    explicit ProgressLine(int right_hand_sides);
    ProgressLine(const ProgressLine&) = delete;
    ProgressLine& operator=(const ProgressLine&) = delete;
    /// Wipes the live line.
    ~ProgressLine();

    /// `lead` comes first in the line.
    void show(const Status& status, const std::string& lead = "");

private:
    int right_hand_sides_;
    bool live_;
    bool drawn_ = false;
    Stopwatch since_shown_;
};

}  // namespace krylith::app
