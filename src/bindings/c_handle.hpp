#pragma once

// What the functions of the C interface share: the handle, statuses for exceptions, and the caller's arrays.

#include <fmt/format.h>
#include <krylith/krylith.h>

#include <krylith/eigensolver.hpp>
#include <krylith/solver.hpp>
#include <limits>
#include <map>
#include <variant>

#include "api/report_keys.hpp"
#include "comm/communicator.hpp"
#include "core/errors.hpp"

struct krylith_solver {
    [[nodiscard]] bool finds_eigenpairs() const { return solver.index() >= 2; }
    void forget_report() {
        numbers.clear();
        texts.clear();
        lists.clear();
    }

    krylith::Communicator ranks;
    std::variant<krylith::Solver<double>, krylith::Solver<std::complex<double>>, krylith::Eigensolver<double>,
                 krylith::Eigensolver<std::complex<double>>>
        solver;
    /// The last solve's report.
    std::map<std::string, double> numbers{};
    std::map<std::string, std::string> texts{};
    std::map<std::string, std::vector<double>> lists{};
};

namespace krylith {

inline thread_local std::string last_error;

struct NotConverged : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// No exception may reach a caller in C.
template <class Work>
krylith_status guarded(const Work& work) {
    const auto failed = [](krylith_status status, const char* message) {
        last_error = message;
        return status;
    };
    try {
        work();
        return KRYLITH_OK;
    } catch (const NotConverged& error) {
        return failed(KRYLITH_NOT_CONVERGED, error.what());
    } catch (const InputError& error) {
        return failed(KRYLITH_BAD_INPUT, error.what());
    } catch (const CallbackError& error) {
        return failed(KRYLITH_CALLBACK_FAILED, error.what());
    } catch (const MachineError& error) {
        return failed(error.on_every_rank() ? KRYLITH_MACHINE_FAILED : KRYLITH_RANK_FAILED, error.what());
    } catch (const std::bad_alloc&) {
        return failed(KRYLITH_RANK_FAILED, "out of host memory");
    } catch (const std::exception& error) {
        return failed(KRYLITH_RANK_FAILED, error.what());
    }
}

inline void require_running_mpi() {
    int started = 0;
    int finished = 0;
    MPI_Initialized(&started);
    MPI_Finalized(&finished);
    if (started == 0 || finished != 0) refuse("MPI is not running: call this between MPI_Init and MPI_Finalize");
}

inline void require_solver(const krylith_solver* handle) {
    if (handle == nullptr) refuse("there is no solver: it was not created, or its creation failed");
}

/// Runs `work` on the handle's object, unless it does not take that class.
template <class Work>
krylith_status with_solver(krylith_solver* handle, const Work& work) {
    return guarded([&] {
        require_solver(handle);
        require_running_mpi();
        std::visit(
            [&](auto& typed) {
                if constexpr (std::is_invocable_v<Work, decltype(typed)>) {
                    work(typed);
                } else {
                    refuse("this call is {} an eigensolver, which krylith_create_eigensolver makes",
                           handle->finds_eigenpairs() ? "not for" : "only for");
                }
            },
            handle->solver);
    });
}

/// The array of `rows` times `count` elements at `data`.
template <class T, class Pointer>
std::span<T> array_at(const Communicator& ranks, const char* name, Pointer data, Index rows, Index count = 1) {
    constexpr Index longest = std::numeric_limits<Index>::max() / sizeof(T);
    if (rows < 0 || count < 0 || rows > longest / std::max<Index>(count, 1)) {
        refuse("rank {} gave {}{} as the size of {}", ranks.rank(), rows,
               count == 1 ? "" : fmt::format(" by {}", count), name);
    }
    if (data == nullptr && rows * count > 0) refuse("rank {} gave NULL for {}", ranks.rank(), name);
    return {static_cast<T*>(data), static_cast<std::size_t>(rows * count)};
}

/// Collective. Every call agrees just once on all its arrays, so that ranks which make different calls still reach the
/// solver together, which refuses them.
template <class Take>
auto agreed(const Communicator& ranks, const Take& take) {
    decltype(take()) arrays;
    ranks.agree([&] { arrays = take(); });
    return arrays;
}

/// Collective. For a call with one array.
template <class T>
std::span<const T> checked(const Communicator& ranks, const char* name, const void* data, Index rows, Index count = 1) {
    return agreed(ranks, [&] { return array_at<const T>(ranks, name, data, rows, count); });
}

/// Collective.
template <class T, class I>
CsrRows<T, I> checked_rows(const Communicator& ranks, Index rows, Index entries, const I* offsets, const I* columns,
                           const void* values, int base) {
    const bool countable = rows >= 0 && rows < std::numeric_limits<Index>::max();
    return agreed(ranks, [&] {
        return CsrRows<T, I>{array_at<const I>(ranks, "offsets", offsets, countable ? rows + 1 : rows),
                             array_at<const I>(ranks, "columns", columns, entries),
                             array_at<const T>(ranks, "values", values, entries), base};
    });
}

/// Keeps the keys of a Report or an EigenReport, and throws unless it has converged.
template <class AnyReport>
void conclude(const AnyReport& report, krylith_solver& handle) {
    for_each_key(report, [&]<class Value>(KeyScope /*scope*/, const char* key, const Value& value) {
        if constexpr (std::is_arithmetic_v<Value>) {
            handle.numbers[key] = static_cast<double>(value);
        } else if constexpr (std::is_same_v<Value, std::string>) {
            handle.texts[key] = value;
        } else if constexpr (std::is_same_v<Value, std::vector<std::string>>) {
            handle.texts[key] = fmt::format("{}", fmt::join(value, "\n"));
        } else if constexpr (std::is_same_v<Value, std::vector<double>>) {
            handle.lists[key] = value;
        }
    });
    if (report.converged) return;
    throw NotConverged(
        fmt::format("not converged ({}){}{}", report.reason, report.diagnosis.empty() ? "" : ": ", report.diagnosis));
}

}  // namespace krylith
