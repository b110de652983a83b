#include "progress_line.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

namespace krylith::app {
namespace {

/// mpirun gives each rank a terminal whatever its own output is, so under it the answer is that of mpirun,
/// which is the parent of rank 0 when it was started on the same node.
bool writes_to_terminal() {
    if (isatty(STDOUT_FILENO) == 0) return false;
    if (std::getenv("OMPI_COMM_WORLD_SIZE") == nullptr) return true;
    std::error_code unreadable;
    const std::string target = std::filesystem::read_symlink(fmt::format("/proc/{}/fd/1", getppid()), unreadable);
    return target.starts_with("/dev/pts/") || target.starts_with("/dev/tty");
}

}  // namespace

std::string duration(double seconds) {
    if (seconds < 0.9995) return fmt::format("{:.3g} ms", seconds * 1e3);
    if (seconds < 100) return fmt::format("{:.3g} s", seconds);
    const long whole = std::lround(seconds);
    if (whole < 3600) return fmt::format("{} min {} s", whole / 60, whole % 60);
    return fmt::format("{} h {} min", whole / 3600, whole % 3600 / 60);
}

ProgressLine::ProgressLine(int right_hand_sides) : right_hand_sides_(right_hand_sides), live_(writes_to_terminal()) {}

ProgressLine::~ProgressLine() {
    if (drawn_) std::fputs("\r\033[K", stdout);
}

void ProgressLine::show(const Status& status, const std::string& lead) {
    if (since_shown_.seconds() < (live_ ? 0.1 : 10)) return;
    since_shown_.lap();
    const std::string which =
        right_hand_sides_ > 1 ? fmt::format("b {} of {}: ", status.right_hand_side + 1, right_hand_sides_) : lead;
    const bool plain = status.preconditioner.empty() || status.preconditioner == "none";
    const std::string attempt =
        status.method.empty() ? ""
                              : fmt::format("{}{}: ", status.method, plain ? "" : " with " + status.preconditioner);
    const std::string line = fmt::format(
        "{}{}iteration {}, residual {:.2e}, {}", which, attempt, status.iterations, status.relative_residual,
        std::isfinite(status.seconds_left) ? "about " + duration(status.seconds_left) + " left"
                                           : std::string("no progress lately"));
    // A line that wrapped could not be redrawn, so a narrow terminal is told to cut it off.
    fmt::print("{}{}{}", live_ ? "\r\033[?7l" : "", line, live_ ? "\033[K\033[?7h" : "\n");
    std::fflush(stdout);
    drawn_ = live_;
}

}  // namespace krylith::app
