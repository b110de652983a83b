#include <fmt/core.h>
#include <mpi.h>
#include <omp.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <krylith/error.hpp>

#include "comm/cores.hpp"
#include "commands.hpp"
#include "core/errors.hpp"
#include "spelling.hpp"

namespace krylith::app {
namespace {

std::vector<Command> all_commands() {
    return {
        solve_command(),   basis_command(),    eigs_command(), gemm_command(),
        convert_command(), generate_command(), info_command(), bench_command(),
    };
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
           "Exit status: 0 done, 1 not converged, 2 bad input or options, 3 the machine failed.\n";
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

ExitStatus dispatch(std::vector<std::string> words, const Communicator& ranks, const Stopwatch& since_start) {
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
        return arguments ? run(command, {ranks, since_start, std::move(*arguments)}) : show(help(command));
    }
    names.insert(names.end(), {"--help", "--version"});
    const std::string hint = did_you_mean(words[0], names);
    refuse("there is no command '{}'{}", words[0], hint.empty() ? "; see krylith --help" : hint);
}

/// For a failure that the other ranks do not know of: they may be waiting for this one.
ExitStatus abort_job(const char* message) {
    int rank = 0;
    int size = 0;
    int length = 0;
    std::array<char, MPI_MAX_PROCESSOR_NAME> host{};
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Get_processor_name(host.data(), &length);
    std::fflush(stdout);
    std::fprintf(stderr, "krylith: rank %d on %s: %s\n", rank, host.data(), message);
    if (size > 1) MPI_Abort(MPI_COMM_WORLD, machine_failed);
    return machine_failed;
}

ExitStatus run_and_report(const std::vector<std::string>& words, const Communicator& ranks,
                          const Stopwatch& since_start) {
    const auto report = [&](const std::exception& error, ExitStatus status) {
        std::fflush(stdout);
        if (ranks.rank() == 0) std::fprintf(stderr, "krylith: %s\n", error.what());
        return status;
    };
    try {
        omp_set_num_threads(share_cores(ranks).threads);  // for reading, generating and writing
        return dispatch(words, ranks, since_start);
    } catch (const InputError& error) {
        return report(error, bad_input);
    } catch (const MachineError& error) {
        return error.on_every_rank() ? report(error, machine_failed) : abort_job(error.what());
    } catch (const std::bad_alloc&) {
        return abort_job("out of host memory; use more nodes");
    } catch (const std::exception& error) {
        return abort_job(error.what());
    }
}

}  // namespace
}  // namespace krylith::app

int main(int argc, char** argv) {
    const krylith::Stopwatch since_start;
    std::signal(SIGXFSZ, SIG_IGN);  // a limit on file size is then an error of the write, like a full disk
    int provided = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    int status = 0;
    {
        const krylith::Communicator ranks(MPI_COMM_WORLD);
        status = krylith::app::run_and_report({argv + 1, argv + argc}, ranks, since_start);
        // mpirun ends the other ranks as soon as one exits with a status other than 0.
        std::fflush(nullptr);
        ranks.barrier();
    }
    MPI_Finalize();
    return status;
}
