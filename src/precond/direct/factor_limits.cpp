#include "precond/direct/factor_limits.hpp"

#include <fmt/core.h>

#include "core/host_memory.hpp"
#include "device/create.hpp"
#include "device/stream.hpp"
#include "precond/interruption.hpp"

namespace krylith {
namespace {

constexpr double usable_share = 0.9;
/// How far an estimate of the entries, and of the multiply-adds, may be too high.
constexpr double doubt_of_entries = 3;
constexpr double doubt_of_work = 6;
/// A sparse factorisation gets no nearer than this to the rate of a dense product.
constexpr double best_efficiency = 0.6;

double multiply_adds_per_second(Device& device) {
    const Index n = device.works_in_host_memory() ? 384 : 2048;
    const auto values = Buffer<double>::zeros(device, 2 * n * n);
    const MatrixView<double> a{values.data(), n, n, n};
    const MatrixView<double> c{values.data() + n * n, n, n, n};
    const std::unique_ptr<Stream> stream = Stream::make(device, Stream::Kind::main);
    double least = HUGE_VAL;
    for (int round = 0; round < 3; ++round) {
        const Stopwatch watch;
        stream->multiply({a, a, c});
        device.wait();
        least = std::min(least, watch.seconds());
    }
    return static_cast<double>(n * n * n) / least;
}

}  // namespace

bool fits_on_hosts(const Communicator& ranks, double bytes) {
    const Communicator node = ranks.node();
    const double needed = node.sum(bytes);
    return ranks.all(needed <= usable_share * node.min(free_host_bytes()));
}

void refuse_factors(const Communicator& ranks, double bytes, const char* memory) {
    throw FactorsTooLarge(fmt::format(
        "the factors need about {:.3g} GB, and the free {} cannot hold them; use more nodes, or an iterative "
        "method",
        ranks.sum(bytes) / 1e9, memory));
}

void require_time_for(const Context& context, FactorSpec::Library library, double multiply_adds) {
    const Communicator& ranks = context.ranks();
    const auto [left, in_next_run] = Interruption::time_left(ranks);
    if (!std::isfinite(left)) return;
    double rate = 0;
    ranks.agree([&] {
        rate = library == FactorSpec::Library::cudss
                   ? multiply_adds_per_second(context.device())
                   : multiply_adds_per_second(*make_cpu_device(context.device().threads()));
    });
    const double seconds = ranks.max(multiply_adds / (best_efficiency * rate));
    if (seconds <= std::max(left, Interruption::usual_grace_seconds)) return;
    const std::string cause =
        fmt::format("the factorisation would take {:.0f} s or more, and {:.0f} s of the time limit were left", seconds,
                    std::max(left, 0.0));
    if (seconds <= in_next_run) throw Postponed{{}, cause};
    throw TooSlow(cause);
}

void require_hope_for(const Context& context, FactorSpec::Library library, const FactorWork& work, bool shared) {
    const Communicator& ranks = context.ranks();
    const int sharers = shared ? ranks.size() : 1;
    // A rank has its matrix a few times over while it is gathered and analysed.
    const double gathered =
        ranks.rank() == 0 || !shared ? 4 * work.nonzeros * (work.scalar_bytes() + sizeof(LocalIndex)) : 0;
    const double share = work.bytes() / sharers;
    const double on_gpu =
        library == FactorSpec::Library::cudss ? static_cast<double>(context.device().free_bytes()) : 0;
    const double least = share / 2 / doubt_of_entries;  // in single precision
    if (!fits_on_hosts(ranks, std::max(0.0, least + gathered - on_gpu)))
        refuse_factors(ranks, share + gathered,
                       library == FactorSpec::Library::cudss ? "GPU and host memory" : "host memory");
    require_time_for(context, library, work.real_multiply_adds() / doubt_of_work / sharers);
}

}  // namespace krylith
