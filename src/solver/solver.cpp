#include <krylith/solver.hpp>

#include "core/errors.hpp"
#include "core/stopwatch.hpp"
#include "solver/engine.hpp"

namespace krylith {
namespace {

Settings agreed_settings(MPI_Comm communicator, const Options& options) {
    const Communicator ranks(communicator);
    std::optional<Settings> settings;
    ranks.agree([&] { settings.emplace(options); });
    settings->check_same_on(ranks);
    return *settings;
}

/// A copy of some vectors, until the matrix says how long they should be.
template <class T>
struct KeptVectors {
    std::vector<T> values;
    int count = 0;

    /// Collective.
    template <class Inner>
    [[nodiscard]] KnownVectors<Inner> checked(const Communicator& ranks, Index rows, const char* name) const {
        const int most = ranks.max(count);
        ranks.agree([&] {
            if (count == most && std::ssize(values) == rows * count && count >= 0) return;
            refuse("rank {} has {} rows, but gave {} entries for {} of the {} {} vectors", ranks.rank(), rows,
                   values.size(), count, most, name);
        });
        return {reinterpret_cast<const Inner*>(values.data()), count};
    }
};

}  // namespace

template <class T>
struct Solver<T>::State {
    /// It has the layout of T. The caller's arrays are only ever copied as bytes.
    using Inner = std::conditional_t<std::is_same_v<T, double>, double, ComplexDouble>;

    State(MPI_Comm communicator, const Options& options)
        : settings(agreed_settings(communicator, options)),
          context(communicator, settings.device, settings.share_gpu) {}

    [[nodiscard]] Engine<Inner>& ready_engine() {
        if (!engine) refuse("the solver has no matrix yet; call setup first");
        return *engine;
    }

    Settings settings;
    Context context;
    std::optional<Engine<Inner>> engine;
    std::function<void(const Status&)> observer;
    Report::Seconds setup_seconds;
    KeptVectors<T> null_space;
    KeptVectors<T> near_null;
};

template <class T>
Solver<T>::Solver(MPI_Comm communicator, const Options& options)
    : state_(std::make_unique<State>(communicator, options)) {}

template <class T>
Solver<T>::Solver(Solver&& other) noexcept = default;
template <class T>
Solver<T>& Solver<T>::operator=(Solver&& other) noexcept = default;
template <class T>
Solver<T>::~Solver() = default;

template <class T>
void Solver<T>::set_null_space(std::span<const T> vectors, int count) {
    state_->null_space = {{vectors.begin(), vectors.end()}, count};
}

template <class T>
void Solver<T>::set_near_null(std::span<const T> vectors, int count) {
    state_->near_null = {{vectors.begin(), vectors.end()}, count};
}

template <class T>
void Solver<T>::setup(const CsrRows<T>& matrix, std::span<const int> owners) {
    using Inner = typename State::Inner;
    const Context& context = state_->context;
    const Communicator& ranks = context.ranks();
    state_->engine.reset();

    Stopwatch watch;
    auto csr =
        upload_csr<Inner>(context, matrix.offsets, matrix.columns, matrix.values.data(), std::ssize(matrix.values));
    state_->setup_seconds.upload = ranks.max(watch.lap());

    const bool has_owners = ranks.any(!owners.empty());
    ranks.agree([&] {
        if (!has_owners || owners.size() + 1 == matrix.offsets.size()) return;
        refuse("rank {} has {} rows, but gave {} owners", ranks.rank(), matrix.offsets.size() - 1, owners.size());
    });
    const Index rows = std::ssize(matrix.offsets) - 1;
    const Hints<Inner> hints{state_->null_space.template checked<Inner>(ranks, rows, "null-space"),
                             state_->near_null.template checked<Inner>(ranks, rows, "near-null")};
    state_->engine.emplace(System<Inner>(SparseMatrix<Inner>::build(context, std::move(csr))), state_->settings,
                           has_owners ? std::optional(owners) : std::nullopt, hints);
    state_->setup_seconds.setup = ranks.max(watch.lap());
}

template <class T>
Report Solver<T>::solve(std::span<const T> b, std::span<T> x, int right_hand_sides) {
    using Inner = typename State::Inner;
    const Communicator& ranks = state_->context.ranks();
    Engine<Inner>& engine = state_->ready_engine();
    const Index rows = engine.system().user_rows();
    const int most = ranks.max(right_hand_sides);
    ranks.agree([&] {
        if (right_hand_sides < 1 || right_hand_sides != most) {
            refuse("rank {} asks for {} right-hand sides; every rank must ask for the same number, and at least one",
                   ranks.rank(), right_hand_sides);
        }
        if (std::ssize(b) != rows * most || x.size() != b.size()) {
            refuse("rank {} has {} rows and {} right-hand sides, but b has {} entries and x has {}", ranks.rank(), rows,
                   most, b.size(), x.size());
        }
    });
    Report report = engine.solve(reinterpret_cast<const Inner*>(b.data()), reinterpret_cast<Inner*>(x.data()),
                                 right_hand_sides, state_->observer);
    report.seconds.upload += state_->setup_seconds.upload;
    report.seconds.setup = state_->setup_seconds.setup;
    return report;
}

template <class T>
std::vector<int> Solver<T>::owners() const {
    return state_->ready_engine().system().owners();
}

template <class T>
void Solver<T>::observe(std::function<void(const Status&)> observer) {
    state_->observer = std::move(observer);
}

template class Solver<double>;
template class Solver<std::complex<double>>;

}  // namespace krylith
