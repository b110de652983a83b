#include "stop_signals.hpp"

#include <atomic>
#include <csignal>

namespace krylith::app {
namespace {

std::atomic<int> caught = 0;  // any thread may get the signal

}  // namespace

void catch_signal(int number) {
    struct sigaction action {};
    action.sa_handler = [](int received) { caught = received; };
    action.sa_flags = SA_RESTART;
    sigaction(number, &action, nullptr);
}

std::string caught_signal() { return caught == 0 ? "" : caught == SIGTERM ? "SIGTERM arrived" : "SIGUSR1 arrived"; }

}  // namespace krylith::app
