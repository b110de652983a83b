#include "checkpoint/checkpointer.hpp"

#include "core/errors.hpp"
#include "device/interop.hpp"
#include "solve/option_table.hpp"

namespace krylith {
namespace {

template <class T>
std::string saved_value(const Record<T>& record, const std::string& option) {
    return record.options.contains(option) ? record.options.at(option) : Options().get(option);
}

/// How the system that was saved differs from this one, or nothing.
template <class T>
std::string difference(const Record<T>& record, const Fingerprint& now, const Options& options) {
    const Fingerprint& saved = record.system;
    if (saved.rows != now.rows) return fmt::format("it has {} rows, not {}", saved.rows, now.rows);
    if (saved.matrix != now.matrix) return "its matrix has other entries";
    if (saved.right_hand_sides != now.right_hand_sides || saved.b != now.b) return "its right-hand side differs";
    if (saved.complex != now.complex) return saved.complex ? "it is complex" : "it is real";
    const std::string then = saved_value(record, "transpose");
    const std::string asked = options.get("transpose");
    const bool alike = now.complex ? then == asked : (then == "none") == (asked == "none");
    return alike ? "" : fmt::format("it was saved with --transpose {}, not {}", then, asked);
}

/// An option whose change makes the saved state useless, or nothing.
template <class T>
std::string changed_option(const Record<T>& record, const Fingerprint& system, const Options& options) {
    std::vector<std::pair<std::string, std::string>> named = all_values(options);
    for (const auto& saved : record.options) {
        if (saved.first.find('.') != std::string::npos) named.emplace_back(saved);
    }
    for (const auto& [name, value] : named) {
        if (name == "device" || name == "share-gpu" || name == "partition" || name == "transpose" || name == "recycle")
            continue;
        const bool says_when_to_end = name == "rtol" || name == "atol" || name == "max-iterations";
        if (says_when_to_end && record.state.outcomes.finished == 0) continue;
        const std::string then = saved_value(record, name);
        const std::string now = options.get(name);
        if (then != now && !(parse_number(now) && parse_number(now) == parse_number(then))) return name;
    }
    return record.system.null_space != system.null_space ? "null-space" : "";
}

template <class T>
DenseBlock<T> with_rows_of(const DenseBlock<T>& x, Index columns, HostArray<T> values = {}) {
    return {x.global_rows, x.first_row, x.rows, columns, std::move(values)};
}

}  // namespace

template <class T>
Checkpointer<T>::Checkpointer(const Context& context, const Settings& settings, SolveClock clock, Monitor monitor,
                              DenseBlock<T> shape, T* x)
    : context_(context),
      settings_(settings),
      clock_(std::move(clock)),
      monitor_(std::move(monitor)),
      shape_(std::move(shape)),
      x_(x) {}

template <class T>
DenseBlock<T> Checkpointer<T>::on_host(const T* values, Index columns) const {
    DenseBlock<T> block = with_rows_of(shape_, columns);
    context_.ranks().agree([&] {
        block.values.resize(block.rows * columns);
        copy_between_callers(context_.device(), block.values.data(), values, block.values.size() * sizeof(T));
    });
    return block;
}

template <class T>
void Checkpointer<T>::use(io::CheckpointFile& file, io::Digest matrix, const T* b, KnownVectors<T> null_space,
                          bool is_own) {
    const auto digest = [&](const T* values, Index columns) {
        return io::digest(context_.ranks(), on_host(values, columns));
    };
    file_ = &file;
    system_ = {shape_.global_rows,
               shape_.columns,
               is_complex<T>,
               matrix,
               digest(b, shape_.columns),
               digest(null_space.values, null_space.count)};
    if (!file.found()) return;
    Record<T> record = Record<T>::read(file);
    if (const std::string why = difference(record, system_, settings_.options); !why.empty()) {
        if (is_own) return;
        refuse("the checkpoint {} belongs to another system: {}; remove it, or give --checkpoint another name",
               file.path(), why);
    }
    const HostArray<T> x = file.read("x", shape_).values;
    copy_between_callers(context_.device(), x_, x.data(), x.size() * sizeof(T));
    if (const std::string option = changed_option(record, system_, settings_.options); !option.empty()) {
        note_ = fmt::format("--{} has changed since {} was saved, so the solve began anew, with its x as the guess",
                            option, file.path());
    } else {
        take_up(std::move(record));
    }
}

template <class T>
void Checkpointer<T>::take_up(Record<T> record) {
    note_ = fmt::format("resumed from {} after ", file_->path());
    if (record.factors) {
        note_ += fmt::format("column {} of the factors", record.factors->moves.size());
        earlier_factors_ = std::move(record.factors);
        return;
    }
    const auto old_limit = parse_number(saved_value(record, "max-iterations"));
    SolveState<T>& state = earlier_.emplace(std::move(record.state));
    if (old_limit && old_limit < settings_.max_iterations) state.strategy.history.forget_limit(*old_limit);
    IterationState<T>& current = state.iteration;
    if (current.vectors > 0) current.values = file_->read("state", with_rows_of(shape_, current.all_vectors())).values;

    note_ += fmt::format("iteration {}", std::max<Index>(std::ssize(current.history) - 1, 0));
    const int finished = state.outcomes.finished;
    if (current.batch > 0) {
        note_ +=
            fmt::format(" of right-hand sides {} to {} of {}", finished + 1, finished + current.batch, shape_.columns);
    } else if (shape_.columns > 1) {
        note_ += fmt::format(" of right-hand side {} of {}", finished + 1, shape_.columns);
    }
}

template <class T>
void Checkpointer<T>::commit(SolveState<T> state, std::optional<LuProgress> factors) {
    file_->write("x", on_host(x_, shape_.columns));
    if (const int vectors = state.iteration.all_vectors(); vectors > 0)
        file_->write("state", with_rows_of(shape_, vectors, std::move(state.iteration.values)));
    Record<T> record{system_, {}, std::move(state), std::move(factors)};
    for (const auto& [name, value] : all_values(settings_.options)) record.options.emplace(name, value);
    record.commit(*file_);
}

template <class T>
std::function<bool()> Checkpointer<T>::interruption() {
    if (!clock_.may_stop()) return {};
    return [this] {
        call_ = clock_.poll_in_set_up();
        in_vain_ = call_ == SolveClock::time_limit && !has_begun_;
        return cut_set_up_ = has_stopped();
    };
}

template <class T>
TimeAllowed Checkpointer<T>::time_for_set_up() const {
    return {clock_.seconds_for_set_up(false), saves() && has_begun_ ? clock_.seconds_for_set_up(true) : 0};
}

template <class T>
void Checkpointer<T>::give_up(const std::string& cause, bool fits_next_run) {
    clock_.interrupt(cause);
    call_ = SolveClock::time_limit;
    cut_set_up_ = true;
    in_vain_ = !fits_next_run;
}

template <class T>
void Checkpointer<T>::begin() {
    constexpr Index usual_state_vectors = 5;
    has_begun_ = true;
    clock_.start(static_cast<double>(shape_.global_rows * (2 * shape_.columns + usual_state_vectors)) * sizeof(T));
}

template <class T>
bool Checkpointer<T>::watch(const Status& status) {
    if (!monitor_ || !monitor_(status)) return false;
    if (saves()) clock_.interrupt("the monitor stopped the solve");
    return true;
}

template <class T>
bool Checkpointer<T>::pause(const typename SolveObserver<T>::Capture& capture) {
    return poll(HUGE_VAL, [&] {
        commit(capture(), {});
        return true;
    });
}

template <class T>
bool Checkpointer<T>::poll(double seconds_left, const std::function<bool()>& save) {
    if (cut_set_up_) {
        if (saves() && !in_vain_) save();
    } else if (saves() || clock_.may_stop()) {
        call_ = clock_.poll(seconds_left);
        if (call_ != SolveClock::go_on && saves()) call_ = save() ? clock_.saved(call_) : SolveClock::go_on;
    }
    return has_stopped();
}

template <class T>
LuObserver<T>* Checkpointer<T>::for_dense_lu(const Context& host) {
    if (!saves() && !std::isfinite(settings_.time_limit)) return nullptr;
    clock_.start(static_cast<double>(shape_.global_rows * (shape_.columns + (saves() ? shape_.global_rows : 0))) *
                 sizeof(T));
    const auto read = [this, &host](const Layout& layout, bool single) -> EitherPrecision<DistributedMatrix, T> {
        if (single) return file_->template read<Narrow<T>>("factors", host, layout);
        return file_->template read<T>("factors", host, layout);
    };
    const auto save = [this, &host](const LuProgress& progress, const auto& entries) {
        std::visit([&](const auto& view) { file_->write("factors", host, view); }, entries);
        commit({}, progress);
    };
    const auto pause_factoring = [this, save](double seconds_left, const typename LuObserver<T>::Take& take) {
        return poll(seconds_left, [&] { return take(save); });
    };
    return &factoring_.emplace(LuObserver<T>{host, std::move(earlier_factors_), read, pause_factoring});
}

template <class T>
void Checkpointer<T>::explain(Report& report) const {
    if (!note_.empty()) report.notes.insert(report.notes.begin(), note_);
    if (report.reason != "stopped" || !has_stopped()) return;
    report.checkpointed = saves() && !in_vain_;
    const std::string& set_up = report.method == "lu" ? report.method : report.preconditioner;
    const std::string advice =
        in_vain_  ? "raise --time-limit, or name a --method or --precond that is quicker to set up"
        : saves() ? fmt::format("the solve is saved in {}, and running it again resumes it", file_->path())
                  : "go on from this x with --x0, or use --checkpoint";
    report.diagnosis =
        fmt::format("{}{}; {}", clock_.cause(), cut_set_up_ ? " during the set-up of " + set_up : "", advice);
}

#define INSTANTIATE(T) template class Checkpointer<T>;
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
