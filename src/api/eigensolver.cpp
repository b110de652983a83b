#include <krylith/eigensolver.hpp>

#include "api/kept_hints.hpp"
#include "api/wanted_pairs.hpp"
#include "api/watchers.hpp"
#include "strategy/basis_study.hpp"
#include "strategy/eigenpairs.hpp"
#include "strategy/memory_need.hpp"
#include "strategy/pencil_kernels.hpp"

namespace krylith {

template <class T>
struct Eigensolver<T>::State {
    using Inner = InnerScalar<T>;

    State(MPI_Comm communicator, const Options& options)
        : session(communicator, options, is_complex<Inner> ? "complex eigensolver" : "real eigensolver") {
        if (!session.settings().checkpoint.empty())
            refuse("--checkpoint is for linear solves; an eigensolver goes on from its vectors, with --v0");
    }
    State(const State&) = delete;
    State& operator=(const State&) = delete;
    ~State() { session.close(); }

    [[nodiscard]] const System<Inner>& ready_system() const {
        if (!pencil) refuse("the eigensolver has no matrix yet; call setup first");
        return pencil->system();
    }

    /// `matrix` is as take_matrix wants it.
    template <class... Given>
    void setup(const char* name, Given&&... matrix) {
        session.call(name, [&] {
            pencil.reset();
            session.take_bytes_to_host();
            const Stopwatch watch;
            GivenMatrix<Inner> given = take_matrix(session, std::forward<Given>(matrix)..., [&] {
                hints.near_null.leave_device();
                start.leave_device();
            });
            pencil.emplace(std::move(given.system));
            setup_seconds = {given.upload_seconds, session.ranks().max(watch.seconds()) - given.upload_seconds};
        });
    }

    /// Collective. `array` must hold this rank's rows of `columns` vectors.
    void admit(const Argument& array, Index columns) const {
        const Index rows = ready_system().user_rows();
        session.admit({array});
        session.ranks().agree([&] {
            if (std::cmp_equal(array.count, rows * columns)) return;
            refuse("rank {} gave {} entries for {}, but {} rows of {} make {}", session.ranks().rank(), array.count,
                   array.name, rows, columns, rows * columns);
        });
    }

    void complete(Report& report) {
        note_transposition(report, transposition_of(session));
        report.seconds.upload += setup_seconds.upload;
        report.seconds.setup += setup_seconds.setup;
        report.bytes_to_host = session.take_bytes_to_host();
    }

    /// `take` hands M to the pencil, unless no rank has `given` one.
    void set_mass(bool given, const std::function<void()>& take) {
        session.call("set_mass", [&] {
            needs_mass = session.ranks().any(given);
            if (!needs_mass) return pencil ? pencil->clear_mass() : void();
            static_cast<void>(ready_system());
            const Stopwatch watch;
            take();
            setup_seconds.setup += session.ranks().max(watch.seconds());
        });
    }

    template <class S, class I>
    void set_mass(const CsrRows<S, I>& matrix) {
        set_mass(!matrix.offsets.empty(), [&] {
            const Stopwatch watch;
            DeviceCsr<Inner> rows;
            double upload_seconds = 0;
            try {
                rows = widened(take_rows(session, matrix).csr);
                upload_seconds = session.ranks().max(watch.seconds());
                rows = transposed_rows(session.context(), std::move(rows), transposition_of(session));
            } catch (const InputError& error) {
                refuse("in the mass matrix, {}", error.what());
            }
            tell_copied(session.context(), matrix.copied);
            pencil->set_mass(std::move(rows));
            setup_seconds.upload += upload_seconds;
            setup_seconds.setup -= upload_seconds;
        });
    }

    template <class S>
    [[nodiscard]] DeviceCsr<Inner> widened(DeviceCsr<S> rows) const {
        if constexpr (std::is_same_v<S, Inner>) {
            return rows;
        } else {
            Buffer<Inner> values = Workers(session.context()).zeros<Inner>(rows.values.size());
            session.context().device().run(
                values.size(),
                krylith::pencil::CopyParts{rows.values.data(), 1, reinterpret_cast<double*>(values.data()), 2});
            return {std::move(rows.offsets), std::move(rows.columns), std::move(values)};
        }
    }

    /// Collective. All but what watches the run.
    [[nodiscard]] EigenRequest<Inner> request_for(int count, std::string_view which) const {
        const Communicator& ranks = session.ranks();
        ranks.require_same(fmt::format("{} {}", count, which), "another count or which");
        ranks.require_same(shift ? fmt::format("{} {}", shift->re, shift->im) : "", "another shift");
        const Index rows = ready_system().user_rows();
        if (shift && !is_finite(*shift)) refuse("the shift is not finite");
        if (needs_mass && pencil->mass() == nullptr)
            refuse("the matrix of the last setup has no mass yet; call set_mass, with empty rows for the identity");
        return {.count = count,
                .which = WantedPairs(which, "which", needs_mass, shift.has_value(), pencil->hermitian()).which,
                .shift = shift,
                .start = start.checked(ranks, rows),
                .hints = hints.vectors(ranks, rows)};
    }

    /// Collective. Runs it under the caller's watchers and the time limit.
    Eigenpairs<Inner> find(EigenRequest<Inner> request) {
        const auto monitor = watchers.shared_monitor(session.context());
        SolveClock clock(session.ranks(), session.settings(), job_start,
                         watchers.shared_interrupter(session.context()));
        clock.start(static_cast<double>(pencil->a().range().global) * request.count * sizeof(Inner));
        bool stops = false;
        request.observer = [&](const Status& status) {
            if (monitor && monitor(status)) clock.interrupt("the monitor ended the solve");
            stops = clock.poll(HUGE_VAL) != SolveClock::go_on || stops;
        };
        request.stop = [&] {
            return stops = stops || (clock.may_stop() && clock.poll_in_set_up() != SolveClock::go_on);
        };
        if (!monitor && !clock.may_stop()) request.observer = nullptr, request.stop = nullptr;
        Eigenpairs<Inner> pairs = find_eigenpairs(*pencil, session.settings(), request);
        EigenReport& report = pairs.report;
        if (report.values.empty()) report.relative_residual = 1;
        if (pencil->structure().hermitian && pencil->mass_kind() == Pencil<Inner>::Mass::not_hermitian) {
            report.notes.push_back(fmt::format(
                "warning: A is {0} but M is not, and they were solved as given; if M is one triangle of a {0} matrix, "
                "add the other",
                is_complex<Inner> ? "Hermitian" : "symmetric"));
        }
        if (report.reason == "stopped") {
            report.diagnosis = clock.cause() + (report.values.empty() ? ", before there were any pairs"
                                                                      : "; go on from these vectors with --v0");
        }
        return pairs;
    }

    template <class V>
    EigenReport solve(const char* name, int count, std::string_view which, std::optional<std::span<V>> vectors) {
        return session.call(name, [&] {
            EigenRequest<Inner> request = request_for(count, which);
            constexpr bool wants_real = std::is_same_v<V, double>;
            if (wants_real && (is_complex<Inner> || !pencil->hermitian())) {
                refuse("the problem is not real and symmetric, so its eigenvectors need a complex array");
            }
            session.admit({});
            if (vectors && count > 0) admit({"the eigenvectors", *vectors}, count);
            Eigenpairs<Inner> pairs = find(std::move(request));
            const Stopwatch watch;
            if constexpr (!(wants_real && is_complex<Inner>)) {
                if (vectors) pairs.download(pencil->system(), as_inner(vectors->data()));
            }
            pairs.report.seconds.download = session.ranks().max(watch.seconds());
            complete(pairs.report);
            return std::move(pairs.report);
        });
    }

    Session session;
    KeptHints<T> hints;
    KeptVectors<T> start{"starting", false};
    std::optional<ComplexDouble> shift;
    Watchers watchers;
    std::optional<Stopwatch> job_start;
    std::optional<Pencil<Inner>> pencil;
    bool needs_mass = false;  ///< it outlasts a `setup`, so that a forgotten M never passes for the identity
    Report::Seconds setup_seconds;
};

template <class T>
Eigensolver<T>::Eigensolver(MPI_Comm communicator, const Options& options)
    : state_(std::make_unique<State>(communicator, options)) {}

template <class T>
Eigensolver<T>::Eigensolver(Eigensolver&& other) noexcept = default;
template <class T>
Eigensolver<T>& Eigensolver<T>::operator=(Eigensolver&& other) noexcept = default;
template <class T>
Eigensolver<T>::~Eigensolver() = default;

template <class T>
bool Eigensolver<T>::on_gpu() const {
    return state_of(state_).session.gpu().has_value();
}

template <class T>
void Eigensolver<T>::set_stream(CudaStream stream) {
    state_of(state_).session.set_stream(stream);
}

template <class T>
void Eigensolver<T>::setup(const CsrRows<T>& matrix, std::span<const int> owners) {
    state_of(state_).setup("setup with rows", matrix, owners);
}

template <class T>
void Eigensolver<T>::setup(const CsrRows<T, std::int32_t>& matrix, std::span<const int> owners) {
    state_of(state_).setup("setup with rows", matrix, owners);
}

template <class T>
void Eigensolver<T>::setup(LinearOperator<T> matrix) {
    state_of(state_).setup("setup with an operator", std::move(matrix));
}

template <class T>
void Eigensolver<T>::setup(const DenseBlocks<T>& matrix) {
    state_of(state_).setup("setup with dense blocks", matrix);
}

template <class T>
void Eigensolver<T>::set_near_null(std::span<const T> vectors, int count) {
    State& state = state_of(state_);
    state.hints.near_null.keep(state.session, vectors, count);
}

template <class T>
void Eigensolver<T>::set_fields(std::span<const int> fields) {
    State& state = state_of(state_);
    state.hints.keep_fields(state.session, fields);
}

template <class T>
void Eigensolver<T>::set_coordinates(std::span<const double> points, int dimensions) {
    State& state = state_of(state_);
    state.hints.mesh.keep_coordinates(state.session, points, dimensions);
}

template <class T>
void Eigensolver<T>::set_gradient(const CsrRows<double>& rows, std::int64_t vertices) {
    State& state = state_of(state_);
    state.hints.mesh.keep_gradient(state.session, rows, vertices);
}

template <class T>
void Eigensolver<T>::set_gradient(const CsrRows<double, std::int32_t>& rows, std::int64_t vertices) {
    State& state = state_of(state_);
    state.hints.mesh.keep_gradient(state.session, rows, vertices);
}

template <class T>
void Eigensolver<T>::set_mass(const CsrRows<T>& matrix) {
    state_of(state_).set_mass(matrix);
}

template <class T>
void Eigensolver<T>::set_mass(const CsrRows<T, std::int32_t>& matrix) {
    state_of(state_).set_mass(matrix);
}

template <class T>
void Eigensolver<T>::set_real_mass(const CsrRows<double>& matrix) {
    state_of(state_).set_mass(matrix);
}

template <class T>
void Eigensolver<T>::set_real_mass(const CsrRows<double, std::int32_t>& matrix) {
    state_of(state_).set_mass(matrix);
}

template <class T>
void Eigensolver<T>::set_mass(LinearOperator<T> matrix) {
    State& state = state_of(state_);
    state.set_mass(matrix.apply != nullptr, [&] {
        const Session& session = state.session;
        session.admit({{"the diagonal", matrix.diagonal}});
        state.pencil->set_mass(std::make_shared<CallbackMatrix<InnerScalar<T>>>(
            session.context(), transposed_operator(session.context(), std::move(matrix), transposition_of(session)),
            "the mass operator"));
    });
}

template <class T>
void Eigensolver<T>::set_shift(std::optional<std::complex<double>> shift) {
    state_of(state_).shift = shift ? std::optional(ComplexDouble(shift->real(), shift->imag())) : std::nullopt;
}

template <class T>
void Eigensolver<T>::set_start(std::span<const T> vectors, int count) {
    State& state = state_of(state_);
    state.start.keep(state.session, vectors, count);
}

template <class T>
void Eigensolver<T>::require_fit(const SystemSize& size, std::int64_t vectors) {
    Session& session = state_of(state_).session;
    session.call("require_fit", [&] {
        const io::StoredMatrix matrix = as_stored(session, size, is_complex<InnerScalar<T>>);
        krylith::require_fit(session.context(), least_memory_for_basis(matrix, vectors), size.name,
                             static_cast<double>(size.bytes_held));
    });
}

template <class T>
DenseLayout Eigensolver<T>::dense_layout(std::int64_t rows) const {
    return dense_layout_for(state_of(state_).session, rows);
}

template <class T>
std::vector<int> Eigensolver<T>::owners() const {
    return state_of(state_).ready_system().owners();
}

template <class T>
bool Eigensolver<T>::hermitian() const {
    const State& state = state_of(state_);
    static_cast<void>(state.ready_system());
    return state.pencil->hermitian();
}

template <class T>
EigenReport Eigensolver<T>::solve(int count, std::string_view which) {
    return state_of(state_).template solve<std::complex<double>>("solve without vectors", count, which, {});
}

template <class T>
EigenReport Eigensolver<T>::solve(int count, std::string_view which, std::span<double> vectors) {
    return state_of(state_).solve("solve with real vectors", count, which, std::optional(vectors));
}

template <class T>
EigenReport Eigensolver<T>::solve(int count, std::string_view which, std::span<std::complex<double>> vectors) {
    return state_of(state_).solve("solve with complex vectors", count, which, std::optional(vectors));
}

template <class T>
BasisReport<T> Eigensolver<T>::basis(std::span<const T> start, int size, std::span<T> vectors) {
    State& state = state_of(state_);
    Session& session = state.session;
    return session.call("basis", [&] {
        session.ranks().require_same(std::to_string(size), "another size");
        if (std::isfinite(session.settings().time_limit))
            refuse("--time-limit is not for a basis, which takes all its steps");
        state.admit({"the starting vector", start}, 1);
        std::optional<InnerScalar<T>*> wanted;
        if (session.ranks().any(!vectors.empty()) && size > 0) {
            state.admit({"the basis", vectors}, Index{size} + 1);
            wanted = as_inner(vectors.data());
        }
        BasisReport<T> report =
            study_basis(state.ready_system(), session.settings(), as_inner(start.data()), size, wanted);
        state.complete(report);
        return report;
    });
}

template <class T>
void Eigensolver<T>::observe(std::function<void(const Status&)> observer) {
    state_of(state_).watchers.observer = std::move(observer);
}

template <class T>
void Eigensolver<T>::stop_when(std::function<bool(const Status&)> monitor) {
    state_of(state_).watchers.monitor = std::move(monitor);
}

template <class T>
void Eigensolver<T>::interrupt_when(std::function<std::string()> cause) {
    state_of(state_).watchers.interrupter = std::move(cause);
}

template <class T>
void Eigensolver<T>::count_time_from(std::chrono::steady_clock::time_point start) {
    state_of(state_).job_start.emplace(start);
}

template class Eigensolver<double>;
template class Eigensolver<std::complex<double>>;

}  // namespace krylith
