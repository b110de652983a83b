// p?gemm, p?gesv and p?getrf on the devices of a BLACS grid.

#include <cfenv>
#include <cstdlib>

#include "api/scalapack_grid.hpp"
#include "bindings/blas/engine_support.hpp"
#include "core/errors.hpp"
#include "core/stopwatch.hpp"

namespace krylith::blas {
namespace {

/// The program's floating-point traps are not for NVIDIA's libraries, nor for the look at a zero pivot.
class WithoutTraps {
public:
    WithoutTraps() { std::feholdexcept(&callers_); }
    WithoutTraps(const WithoutTraps&) = delete;
    WithoutTraps& operator=(const WithoutTraps&) = delete;
    ~WithoutTraps() { std::fesetenv(&callers_); }

private:
    std::fenv_t callers_{};
};

/// What we keep for a grid. It hangs on the grid's communicator, and so ends with blacs_gridexit.
struct Attachment {
    Settings settings;
    std::optional<ScalapackGrid> devices;  ///< empty if they could not be started
    std::string why_none;
    Setbacks setbacks;
};

int attachment_key() {
    static const int key = [] {
        const auto destroy = [](MPI_Comm, int, void* value, void*) {
            std::default_delete<Attachment>()(static_cast<Attachment*>(value));
            return int{MPI_SUCCESS};
        };
        int made = MPI_KEYVAL_INVALID;
        check_mpi(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, destroy, &made, nullptr), "preparing a grid");
        return made;
    }();
    return key;
}

/// Collective. All go by the settings of the first process.
Attachment& attachment_of(MPI_Comm communicator, const Grid& grid, const Settings& settings) {
    void* found = nullptr;
    int exists = 0;
    check_mpi(MPI_Comm_get_attr(communicator, attachment_key(), &found, &exists), "looking at a grid");
    if (exists != 0) return *static_cast<Attachment*>(found);

    auto made = std::make_unique<Attachment>();
    Communicator ranks = Communicator(communicator).split(0, grid.row * grid.columns + grid.column);
    ranks.broadcast(made->settings = settings);
    const Settings& agreed = made->settings;
    try {
        if (ranks.size() != grid.rows * grid.columns) refuse("this BLACS has no communicator for a grid");
        made->devices.emplace(
            std::move(ranks),
            ScalapackGrid::Settings{agreed.device == DeviceSetting::cpu, memory_limit(agreed),
                                    agreed.working_ranks > 0 ? std::optional(agreed.working_ranks) : std::nullopt});
    } catch (const InputError& error) {
        if (agreed.verbose || agreed.device == DeviceSetting::gpu) made->why_none = error.what();
    } catch (const MachineError& error) {
        if (!error.on_every_rank()) throw;
        made->why_none = error.what();
    }
    check_mpi(MPI_Comm_set_attr(communicator, attachment_key(), made.get()), "preparing a grid");
    return *made.release();
}

/// Collective. `work` returns why this rank's CPU has done a part, if it has.
Outcome on_grid(const Settings& settings, const Grid& grid, const std::string& name,
                const std::function<std::string(ScalapackGrid&)>& work) {
    const WithoutTraps calm;
    MPI_Comm communicator = reinterpret_cast<MPI_Comm (*)(int)>(grid.to_communicator)(grid.system_handle);
    const bool speaks = grid.row == 0 && grid.column == 0;
    try {
        Attachment& ours = attachment_of(communicator, grid, settings);
        const auto decline = [&](const std::string& why) {
            if (speaks && !why.empty())
                ours.setbacks.report(ours.settings, fmt::format("{} is left to ScaLAPACK: {}", name, why));
        };
        if (!ours.devices) {
            decline(ours.why_none);
            return Outcome::no_gpu;
        }
        const Stopwatch watch;
        try {
            if (const std::string why = work(*ours.devices); !why.empty())
                ours.setbacks.report(ours.settings, fmt::format("a part of {} is left to the CPU: {}", name, why));
        } catch (const MachineError& error) {
            if (!error.on_every_rank()) throw;
            decline(error.what());
            return Outcome::declined;
        }
        if (speaks && ours.settings.verbose)
            say(fmt::format("{} took {:.3g} s on {}", name, watch.seconds(), ours.devices->description()));
        return Outcome::done;
    } catch (const std::exception& error) {
        say(fmt::format("{} failed on process ({}, {}): {}", name, grid.row, grid.column, error.what()));
        MPI_Abort(communicator, 1);
        std::abort();
    }
}

DealtMatrix dealt(const Submatrix& matrix, const Grid& grid) {
    DealtMatrix all{matrix.rows, matrix.columns, {}, const_cast<void*>(matrix.values), matrix.stride};
    for (int rank = 0; rank < grid.rows * grid.columns; ++rank) all.ranks.push_back(rank);
    return all;
}

/// IPIV lies like a column of A, in every column of the grid, and counts the rows of the whole array from 1.
void store_pivots(const std::vector<LocalIndex>& swaps, const Dealing& rows, int own_row, int* pivots) {
    for (Index i = 0; i < rows.length; ++i) {
        if (const Dealing::Run run = rows.run_at(i); run.part == own_row)
            pivots[run.local] = static_cast<int>(rows.first + swaps[i] + 1);
    }
}

}  // namespace

Outcome krylith_distributed_gemm(const Settings& settings, const Grid& grid, const GemmCall<Submatrix>& call) {
    return on_grid(settings, grid, "p" + name_of(call), [&](ScalapackGrid& devices) {
        std::string why_on_cpu;
        with_scalar(call.type, [&]<class T>(T /*kind*/) {
            why_on_cpu = devices.multiply({{call.m, call.n, call.k}, op_of(call.op_a), op_of(call.op_b)},
                                          read_scalar<T>(call.alpha), dealt(call.a, grid), dealt(call.b, grid),
                                          read_scalar<T>(call.beta), dealt(call.c, grid));
        });
        return why_on_cpu;
    });
}

Outcome krylith_distributed_lu(const Settings& settings, const Grid& grid, const LuCall& call) {
    const std::string name = fmt::format("p{}{} of order {}", call.type, call.routine, call.a.rows.length);
    return on_grid(settings, grid, name, [&](ScalapackGrid& devices) {
        with_scalar(call.type, [&]<class T>(T /*kind*/) {
            store_pivots(devices.solve<T>(dealt(call.a, grid), dealt(call.b, grid)), call.a.rows, grid.row,
                         call.pivots);
        });
        return std::string();
    });
}

}  // namespace krylith::blas
