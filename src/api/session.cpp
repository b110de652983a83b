#include "api/session.hpp"

#include "comm/connections.hpp"
#include "comm/working_ranks.hpp"

namespace krylith {
namespace {

void require_mpi() {
    int started = 0;
    int finished = 0;
    MPI_Initialized(&started);
    MPI_Finalized(&finished);
    if (started == 0) refuse("MPI is not initialised: call MPI_Init first");
    if (finished != 0) refuse("MPI is finalised: call Krylith before MPI_Finalize");
}

Communicator ranks_of(MPI_Comm communicator) {
    require_mpi();
    int joins_two_groups = 0;
    if (communicator != MPI_COMM_NULL) MPI_Comm_test_inter(communicator, &joins_two_groups);
    if (joins_two_groups != 0) refuse("the communicator joins two groups; merge them with MPI_Intercomm_merge");
    return Communicator(communicator);
}

Settings agreed_settings(const Communicator& ranks, const Options& options, const std::string& kind) {
    ranks.require_same(kind, "another class or scalar type");
    std::optional<Settings> settings;
    ranks.agree([&] { settings.emplace(options); });
    settings->check_same_on(ranks);
    return *settings;
}

}  // namespace

void agree(MPI_Comm communicator, const std::function<void()>& local_work) {
    ranks_of(communicator).agree([&] {
        try {
            local_work();
        } catch (const std::exception&) {
            throw;
        } catch (...) {
            fail("the work threw what is no std::exception");
        }
    });
}

Session::Session(MPI_Comm communicator, const Options& options, const std::string& kind, bool may_delegate)
    : settings_(agreed_settings(ranks_of(communicator), options, kind)) {
    const GpuScope scope;
    if (may_delegate) {
        workers_ = working_ranks(Communicator(communicator), settings_.spec.number<int>("working-ranks"),
                                 settings_.device != DeviceChoice::cpu && !settings_.share_gpu);
    }
    context_ = std::make_unique<Context>(communicator, workers_.empty() ? settings_.device : DeviceChoice::cpu,
                                         settings_.share_gpu);
}

void Session::set_tolerances(double rtol, double atol, Index max_iterations) {
    Options options = settings_.options;
    ranks().agree(
        [&] { options.set("rtol", rtol).set("atol", atol).set("max-iterations", std::to_string(max_iterations)); });
    ranks().require_same(fmt::format("{} {} {}", rtol, atol, max_iterations), "other tolerances");
    settings_.options = std::move(options);
    settings_.rtol = rtol;
    settings_.atol = atol;
    settings_.max_iterations = max_iterations;
}

void Session::enter(const char* name) const {
    require_mpi();
    std::string first = name;
    ranks().broadcast(first);
    ranks().agree([&] {
        if (first == name) return;
        refuse("rank {} calls {} while rank 0 calls {}; all ranks must make the same calls", ranks().rank(), name,
               first);
    });
}

void Session::move_to_gpu_of(ArgumentList arrays, const std::function<void()>& vacate) {
    if (!gpu()) return;
    std::optional<int> wanted = gpu();
    for (const Argument& array : arrays) wanted = array.gpu().value_or(*wanted);
    if (!ranks().any(wanted != gpu())) return;

    select_gpu(wanted);
    auto moved = std::make_unique<Context>(ranks().handle(), DeviceChoice::gpu, settings_.share_gpu);
    select_gpu(gpu());
    ranks().agree(vacate);
    context_ = std::move(moved);
    reported_bytes_ = 0;
    select_gpu(gpu());
}

void Session::check(const Argument& array) const {
    if (array.count == 0) return;
    const int rank = ranks().rank();
    if (array.data == nullptr)
        refuse("rank {} gave a null pointer for {} entries of {}", rank, array.count, array.name);
    if (reinterpret_cast<std::uintptr_t>(array.data) % array.alignment != 0) {
        refuse("rank {} gave {} at an address that is no multiple of {}", rank, array.name, array.alignment);
    }
    if (array.gpu() && !workers_.empty()) {
        refuse(
            "rank {} gave {} in GPU memory, but only some ranks work; pass host arrays, or start one rank for each GPU",
            rank, array.name);
    }
    if (array.gpu() && !gpu()) {
        refuse("rank {} gave {} in GPU memory, but the work is on the CPU; pass host arrays, or set device to gpu",
               rank, array.name);
    }
}

void Session::admit(ArgumentList arrays) const {
    ranks().agree([&] {
        for (const Argument& array : arrays) {
            check(array);
            if (const std::optional<int> holder = array.gpu(); holder && holder != gpu()) {
                refuse("rank {} gave {} on GPU {}, but works on GPU {}; keep a rank's arrays on one", ranks().rank(),
                       array.name, *holder, *gpu());
            }
        }
        follow_stream(context_->device(), stream_);
    });
}

void Session::close() noexcept {
    closing_.emplace(gpu());
    if (failed_alone_) abandon(context_->collectives());
}

Index Session::take_bytes_to_host() {
    const Index before = std::exchange(reported_bytes_, bytes_downloaded(context_->device()));
    return ranks().sum(reported_bytes_ - before);
}

}  // namespace krylith
