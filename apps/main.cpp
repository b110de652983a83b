#include <fmt/core.h>
#include <omp.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <krylith/error.hpp>

#include "comm/cores.hpp"
#include "commands.hpp"
#include "core/errors.hpp"
#include "io/hdf5/handle.hpp"
#include "mpi_session.hpp"
#include "precond/interruption.hpp"
#include "spelling.hpp"
#include "stop_signals.hpp"

namespace krylith::app {
namespace {

std::vector<Command> all_commands() {
    std::vector<Command> commands{
        solve_command(),    basis_command(), eigs_command(),  gemm_command(),   convert_command(),
        generate_command(), info_command(),  bench_command(), doctor_command(),
    };
    for (Command& command : commands) command.flags.insert(command.flags.end(), {timeout_flag(), alone_flag()});
    return commands;
}

std::string overview(const std::vector<Command>& commands) {
    std::string text =
        "Usage: [mpirun -n RANKS] krylith COMMAND [options]\n\n"
        "Solves linear systems across the GPUs or CPUs of a cluster.\n\nCommands:\n";
    for (const Command& command : commands) text += fmt::format("  {:<10} {}\n", command.name, command.summary);
    return text +
           "\nExamples:\n"
           "  krylith generate poisson 64 -o system.h5\n"
           "  mpirun -n 4 krylith solve system.h5 -o x.h5\n\n"
           "krylith COMMAND --help lists a command's options; krylith --version gives the version.\n"
           "Exit status: 0 done, 1 not converged, 2 bad input or options, 3 the machine failed,\n"
           "75 stopped at a checkpoint.\n";
}

/// The library's messages start with "--NAME", but the value may have come from a line of an option file.
ExitStatus run(const Command& command, const Job& job) {
    try {
        return command.run(job);
    } catch (const InputError& error) {
        const std::string message = error.what();
        const std::size_t end = message.find(' ');
        if (!message.starts_with("--") || end == std::string::npos) throw;
        throw InputError(job.arguments.label(message.substr(2, end - 2)) + message.substr(end));
    }
}

ExitStatus dispatch(std::vector<std::string> words, MpiSession& session, const Stopwatch& since_start) {
    const Communicator& ranks = session.ranks();
    const auto show = [&](const std::string& text) {
        if (ranks.rank() == 0) fmt::print("{}", text);
        return done;
    };
    const std::vector<Command> commands = all_commands();
    if (words.empty()) refuse("no command was given\n\n{}", overview(commands));
    if (words[0] == "--version") return show("krylith " KRYLITH_VERSION "\n");
    if (words[0] == "--help" || words[0] == "-h" || words[0] == "help") {
        if (words.size() == 1) return show(overview(commands));
        words = {words[1], "--help"};
    }

    std::vector<std::string> names;
    for (const Command& command : commands) {
        names.push_back(command.name);
        if (command.name != words[0]) continue;
        std::optional<Arguments> arguments = parse(command, {words.begin() + 1, words.end()}, ranks);
        if (!arguments) return show(help(command));
        session.set_timeout(*arguments);
        session.require_one_job(*arguments);
        return run(command, {ranks, since_start, std::move(*arguments)});
    }
    names.insert(names.end(), {"--help", "--version"});
    const std::string hint = did_you_mean(words[0], names);
    refuse("there is no command '{}'{}", words[0], hint.empty() ? "; see krylith --help" : hint);
}

/// What is printed may be the only copy of the results. A job that stopped at a checkpoint must still be queued again.
ExitStatus unless_printing_failed(ExitStatus status) {
    errno = 0;
    // A network's file system may hold an error back until a descriptor is closed.
    if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0 && close(dup(STDOUT_FILENO)) == 0) return status;
    std::fprintf(stderr, "krylith: cannot write to standard output: %s\n",
                 errno != 0 ? std::strerror(errno) : "what was printed is lost");
    return status == checkpointed ? status : machine_failed;
}

ExitStatus run_and_report(const std::vector<std::string>& words, MpiSession& session, const Stopwatch& since_start) {
    const Communicator& ranks = session.ranks();
    const auto report = [&](const std::exception& error, ExitStatus status) {
        std::fflush(stdout);
        if (ranks.rank() == 0) std::fprintf(stderr, "krylith: %s\n", error.what());
        return status;
    };
    try {
        omp_set_num_threads(share_cores(ranks).threads);  // for reading, generating and writing
        return unless_printing_failed(dispatch(words, session, since_start));
    } catch (const InputError& error) {
        return report(error, bad_input);
    } catch (const MachineError& error) {
        return error.on_every_rank() ? report(error, machine_failed) : session.abort(error.what());
    } catch (const std::bad_alloc&) {
        return session.abort("out of host memory; use more nodes");
    } catch (const std::exception& error) {
        if (std::ferror(stdout) == 0) return session.abort(error.what());
        return session.abort(fmt::format("standard output failed: {}", error.what()).c_str());
    }
}

}  // namespace
}  // namespace krylith::app

int main(int argc, char** argv) {
    krylith::app::catch_signal(SIGUSR1);  // a scheduler may send it at any moment, and by default it kills
    const krylith::Stopwatch since_start;
    std::signal(SIGXFSZ, SIG_IGN);  // a limit on file size is then an error of the write, like a full disk
    krylith::io::hdf5::start_as_sole_user();
    const std::vector<std::string> words(argv + 1, argv + argc);
    krylith::app::MpiSession session(words);
    const krylith::app::ExitStatus status = krylith::app::run_and_report(words, session, since_start);
    session.leave_if(krylith::Interruption::has_left_work(), status);
    return status;
}
