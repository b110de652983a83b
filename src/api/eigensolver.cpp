#include <krylith/eigensolver.hpp>

#include "api/given_matrix.hpp"
#include "api/transposition.hpp"
#include "core/stopwatch.hpp"
#include "strategy/basis_study.hpp"
#include "strategy/eigenpairs.hpp"
#include "strategy/memory_need.hpp"

namespace krylith {

template <class T>
struct Eigensolver<T>::State {
    using Inner = InnerScalar<T>;

    State(MPI_Comm communicator, const Options& options)
        : session(communicator, options, is_complex<Inner> ? "complex eigensolver" : "real eigensolver") {
        if (!session.settings().checkpoint.empty() || std::isfinite(session.settings().time_limit))
            refuse("--checkpoint and --time-limit are for linear solves, and an eigensolver would not keep to them");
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
            GivenMatrix<Inner> given = take_matrix(session, std::forward<Given>(matrix)..., [] {});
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

    template <class V>
    EigenReport solve(const char* name, int count, std::string_view which, std::optional<std::span<V>> vectors) {
        return session.call(name, [&] {
            session.ranks().require_same(fmt::format("{} {}", count, which), "another count or which");
            const System<Inner>& a = ready_system();
            constexpr bool wants_real = std::is_same_v<V, double>;
            if (wants_real && (is_complex<Inner> || !pencil->hermitian())) {
                refuse("the matrix is not real and symmetric, so its eigenvectors need a complex array");
            }
            session.admit({});
            if (vectors && count > 0) admit({"the eigenvectors", *vectors}, count);
            const auto observe = [&](const Status& status) {
                call_back(session.context(), "the observer", [&] {
                    if (observer) observer(status);
                    return false;
                });
            };
            auto pairs = find_eigenpairs(*pencil, session.settings(),
                                         {.count = count, .which = which_from(which, "which"), .observer = observe});
            const Stopwatch watch;
            if constexpr (!(wants_real && is_complex<Inner>)) {
                if (vectors) pairs.download(a, as_inner(vectors->data()));
            }
            pairs.report.seconds.download = session.ranks().max(watch.seconds());
            complete(pairs.report);
            return std::move(pairs.report);
        });
    }

    Session session;
    std::optional<Pencil<Inner>> pencil;
    std::function<void(const Status&)> observer;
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
    state_of(state_).observer = std::move(observer);
}

template class Eigensolver<double>;
template class Eigensolver<std::complex<double>>;

}  // namespace krylith
