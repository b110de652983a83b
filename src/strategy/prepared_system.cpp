#include "strategy/prepared_system.hpp"

#include "core/errors.hpp"
#include "linalg/vectors.hpp"
#include "precond/fields/labels.hpp"
#include "solve/mesh/placement.hpp"
#include "strategy/diagnosis.hpp"

namespace krylith {
namespace {

const char* reason_for(Stop stop) {
    return stop == converged         ? "converged"
           : stop == iteration_limit ? "iteration_limit"
           : stop == breakdown       ? "breakdown"
                                     : "stagnation";
}

bool is_multigrid(const PreconditionerType* type) { return type != nullptr && (type->coarsens || type->for_one_kind); }

/// A named method or preconditioner may leave no place for a hint, and so may the kind of the matrix.
template <Scalar T>
void note_unused_hints(Report& report, const Clues<T>& clues) {
    const auto tried = [&](std::initializer_list<std::string_view> users) {
        return std::ranges::any_of(report.attempts, [&](const Report::Attempt& attempt) {
            return std::ranges::count(users, attempt.preconditioner) > 0;
        });
    };
    const auto note = [&](const char* hint) {
        report.notes.push_back(
            fmt::format("{} did not serve, since no preconditioner ran that takes such a hint", hint));
    };
    if (report.attempts.empty() || tried({"solver"})) return;
    if (clues.has_fields && !tried({"fields", "saddle"})) note("the fields");
    if (clues.mesh == nullptr) return;
    if (clues.mesh->gradient) {
        if (!tried({"maxwell"})) note("the gradient");
    } else if (!tried({"solid", "saddle"}) && !(tried({"amg"}) && clues.mesh->unknowns_per_node > 1)) {
        note("the coordinates");
    }
}

template <Scalar T>
std::unique_ptr<EquilibratedMatrix<T>> equilibrated(Matrix<T>& a) {
    const auto* callback = dynamic_cast<const CallbackMatrix<T>*>(&a);
    return std::make_unique<EquilibratedMatrix<T>>(a, callback != nullptr ? callback->claims() : Claims());
}

}  // namespace

template <Scalar T>
PreparedSystem<T>::PreparedSystem(System<T> system, const Settings& settings, const Hints<T>& hints)
    : context_(system.matrix().context()),
      settings_(settings),
      system_(std::move(system)),
      given_rows_(system_.given_rows()),
      matrix_(equilibrated(system_.matrix())),
      outside_(outside_of(hints)),
      known_(upload(hints, nullptr)),
      strategy_(Strategy::for_matrix(*matrix_, settings, outside_.get(), clues_in(known_))) {
    const Device::Phase phase(context_.device(), "setup");
    find_null_sides(known_, *matrix_);
    prepare();
}

template <Scalar T>
void PreparedSystem<T>::update(std::optional<DeviceCsr<T>> rows, const Hints<T>& hints) {
    const Device::Phase phase(context_.device(), "update");
    std::unique_ptr<Matrix<T>> matrix = rows ? system_.with_values(std::move(*rows)) : nullptr;
    std::unique_ptr<EquilibratedMatrix<T>> fresh = matrix ? equilibrated(*matrix) : nullptr;
    const std::shared_ptr<OutsidePreconditioner<T>> outside = outside_of(hints);
    Known known = upload(hints, known_.mesh);
    Strategy strategy = Strategy::for_matrix(fresh ? *fresh : *matrix_, settings_, outside.get(), clues_in(known));
    find_null_sides(known, fresh ? *fresh : *matrix_);

    if (iteration_) reusable_ = iteration_->preconditioning().made();
    const bool changes_symmetry =
        strategy.traits().structure.may_be_definite != strategy_.traits().structure.may_be_definite;
    if (hints.has_new_vectors || hints.mesh.is_new || outside_ || (is_multigrid(reusable_.type) && changes_symmetry))
        reusable_ = {};
    iteration_.reset();
    scaled_.reset();
    if (matrix) {
        if (recycling_) recycling_->follow(*matrix_, *fresh);
        matrix_ = std::move(fresh);
        system_.replace(std::move(matrix));
    }
    strategy.inherit(strategy_, !last_failed_ && !outside && !outside_);
    rebuild_policy_.note_update();
    if (is_multigrid(reusable_.type) && !last_failed_ && rebuild_policy_.allowance() != Kept::nothing)
        strategy.stay_with(*reusable_.type);
    strategy_ = std::move(strategy);
    outside_in_our_order_.reset();
    outside_ = outside;
    known_ = std::move(known);
    prepare();
}

template <Scalar T>
std::shared_ptr<OutsidePreconditioner<T>> PreparedSystem<T>::outside_of(const Hints<T>& hints) const {
    if (hints.preconditioner) return std::make_shared<OutsidePreconditioner<T>>(hints.preconditioner);
    if (!hints.preconditioner_matrix) return nullptr;
    const Vectors<T> near_null = system_.moved_alike(hints.near_null.values, hints.near_null.count);
    const Vectors<T> fields = system_.moved_alike(hints.fields.values, hints.fields.count);
    const std::shared_ptr<SparseMatrix<T>> other = system_.moved_alike(hints.preconditioner_matrix);
    auto mesh = place_mesh<T>(hints.mesh, *other, system_.user_rows(),
                              [&](const T* column) { return system_.moved_alike(column, 1); });
    const Buffer<LocalIndex> given_rows = system_.given_rows(true);
    Recognition kind;
    if (settings_.preconditioner == nullptr) {
        const EquilibratedMatrix<T> examined(*other);
        kind = recognise<T>(examined, traits_of(examined),
                            {mesh.get(), hints.fields.count > 0, hints.near_null.count > 0, given_rows.data()});
    }
    // A named method may need a symmetry that this one lacks.
    const bool fits =
        kind.preconditioner != nullptr && (kind.preconditioner->symmetric || settings_.method == nullptr ||
                                           settings_.method->needs == MethodType::Needs::nothing);
    const PreconditionerInput<T> input{.spec = settings_.spec,
                                       .near_null = near_null.block(),
                                       .fields = fields.block(),
                                       .mesh = mesh.get(),
                                       .given_rows = given_rows.data(),
                                       .high_order = kind.high_order};
    auto outside = std::make_shared<OutsidePreconditioner<T>>(other, input, fits ? kind.preconditioner : nullptr);
    outside->mesh = std::move(mesh);
    return outside;
}

template <Scalar T>
typename PreparedSystem<T>::Known PreparedSystem<T>::upload(const Hints<T>& hints,
                                                            std::shared_ptr<const MeshHints<T>> earlier) const {
    if (settings_.constant_null_space && hints.null_space.count > 0) {
        refuse("the null space is given both as vectors and as constant; name only one");
    }
    const Index stride = Vectors<T>::stride_for(system_.matrix().rows());
    const auto on_device = [&](const KnownVectors<T>& given) {
        return system_.upload(given.values, given.count, stride);
    };
    Known known{.near_null = on_device(hints.near_null), .fields = on_device(hints.fields)};
    for (int j = 0; j < hints.near_null.count; ++j) {
        largest_part(context_, known.near_null.column(j), system_.matrix().rows(), "a near-null vector");
    }
    if (hints.fields.count > 0)
        fields::highest_label(Workers(context_), known.fields.column(0), system_.matrix().rows());
    known.mesh = earlier && !hints.mesh.is_new
                     ? std::move(earlier)
                     : place_mesh<T>(hints.mesh, system_.matrix(), system_.user_rows(), [&](const T* column) {
                           return on_device({column, 1});
                       });
    if (hints.null_space.count > 0) known.null_space.emplace(context_, on_device(hints.null_space).block());
    if (settings_.constant_null_space) known.null_space = NullSpace<T>::constant(context_, system_.matrix().rows());
    return known;
}

template <Scalar T>
void PreparedSystem<T>::find_null_sides(Known& known, const EquilibratedMatrix<T>& matrix) {
    if (!known.null_space) return;
    known.null_sides = known.null_space->sides_of(matrix.given(), matrix.equilibration().weights.data());
    if (known.null_sides.right || known.null_sides.left) return;
    refuse(
        "the null space that was named is not one of this matrix: neither A nor its adjoint takes it to zero. If a "
        "boundary condition or a fixed value makes A regular, leave it out");
}

template <Scalar T>
void PreparedSystem<T>::prepare() {
    Matrix<T>& a = matrix_->scaled();
    const Block<T> near_null = known_.near_null.block();
    const Workload work = workload_of(a);
    strategy_.set_workload(work, [&a, work] { return measure_rates(a, work); });
    for (int j = 0; j < near_null.columns; ++j) matrix_->to_multigrid_units(near_null.column(j));
    outside_in_our_order_ =
        outside_ ? matrix_->inverse_from_given(system_.in_our_order(*outside_->inverse, outside_->matrix != nullptr))
                 : nullptr;
    scaled_.emplace(*matrix_, settings_, strategy_.traits().jump);
    findings_ = {};
    if (known_.null_space) {
        scaled_->set_null_space(std::move(*known_.null_space), known_.null_sides, true);
        findings_.named_null_space = known_.null_sides;
    } else if (strategy_.traits().columns_cancel) {
        scaled_->set_null_space(NullSpace<T>::constant(context_, a.rows()), {.left = true}, false);
    }
}

template <Scalar T>
void PreparedSystem<T>::set_up_attempt(bool may_be_resumed) {
    iteration_.reset();
    const AttemptSpec& attempt = strategy_.attempt();
    const Traits& traits = strategy_.traits();
    const PreconditionerInput<T> input{.spec = settings_.spec,
                                       .hermitian = traits.structure.may_be_definite,
                                       .definite = attempt.method->needs == MethodType::Needs::hermitian,
                                       .weak_diagonal = traits.weak_diagonal(),
                                       .singular = scaled_->has_null_space() || traits.constant_is_null,
                                       .block_size = settings_.block_size.value_or(0),
                                       .near_null = known_.near_null.block(),
                                       .fields = known_.fields.block(),
                                       .given = outside_in_our_order_.get(),
                                       .mesh = known_.mesh.get(),
                                       .given_rows = given_rows_.data(),
                                       .high_order = traits.recognised.high_order};
    const double free_bytes = context_.ranks().min(static_cast<double>(context_.device().free_bytes()));
    const MethodSpec& method = strategy_.choose_method(free_bytes);
    const bool offers_multigrid = is_multigrid(reusable_.type) && is_multigrid(attempt.preconditioner);
    reusable_.allowance = rebuild_policy_.allowance();
    iteration_.emplace(*scaled_, findings_,
                       Preconditioning<T>(*matrix_, *attempt.preconditioner, input, std::exchange(reusable_, {})),
                       method, may_be_resumed);
    rebuild_policy_.begin(iteration_->preconditioning().kept(), attempt.cost, offers_multigrid);
    if (const auto trial = strategy_.restart_trial(free_bytes)) iteration_->allow(*trial);
    context_.device().wait();
}

template <Scalar T>
bool PreparedSystem<T>::distrust_preconditioner() {
    if (!iteration_ || !iteration_->preconditioning().distrust()) return false;
    reusable_ = iteration_->preconditioning().made();
    iteration_.reset();
    return true;
}

template <Scalar T>
bool PreparedSystem<T>::drop_worn_multigrid() {
    if (!iteration_ || rebuild_policy_.allowance() != Kept::nothing) return false;
    reusable_ = iteration_->preconditioning().made();
    iteration_.reset();
    strategy_.return_to_own_order();
    return true;
}

template <Scalar T>
bool PreparedSystem<T>::set_up(bool may_be_resumed) {
    const Device::Phase phase(context_.device(), "setup");
    while (true) {
        try {
            set_up_attempt(may_be_resumed);
            return true;
        } catch (const Unsuited& error) {
            if (strategy_.is_named()) throw;
            if (!strategy_.skip(error.what())) return false;
        } catch (const MachineError& error) {
            if (gives_way_to(error)) continue;
            if (!error.on_every_rank() || strategy_.is_named()) throw;
            if (strategy_.skip(error.what())) continue;
            if (std::ranges::none_of(strategy_.attempts(), [](const auto& attempt) { return attempt.iterations > 0; }))
                throw;
            return false;
        }
    }
}

template <Scalar T>
void PreparedSystem<T>::conclude(Report& report, const Outcomes& outcomes, bool stopped) {
    report.converged = outcomes.worst_failure.stop == converged;
    report.reason = reason_for(outcomes.worst_failure.stop);
    report.residual_history = outcomes.history;
    report.iterations = std::ssize(outcomes.history) - 1;
    report.relative_residual = outcomes.history.back();
    report.equilibrated_residual = outcomes.accuracy.equilibrated;
    report.null_space_removed = outcomes.removed;
    report.communication = {outcomes.messages.reductions, outcomes.messages.halo_exchanges};
    report.notes.insert(report.notes.begin(), context_.notes().begin(), context_.notes().end());
    system_.describe(report);
    const bool ends_with_factors = iteration_ && iteration_->preconditioning().type().factored;
    strategy_.describe(report, iteration_ ? &iteration_->spec() : nullptr,
                       ends_with_factors ? iteration_->preconditioning().findings() : FactorFindings());
    if (iteration_) std::ranges::move(iteration_->notes(), std::back_inserter(report.notes));
    if (iteration_ && iteration_->has_varied_restart()) {
        report.settings.set("restart", "auto");  // the same trials then follow
        report.notes.push_back(
            fmt::format("longer cycles were tried, and the solve ended with {}", name_of(iteration_->spec())));
    }
    if (!rebuild_policy_.note().empty()) report.notes.push_back(rebuild_policy_.note());
    note_unused_hints(report, clues_in(known_));
    Traits traits = strategy_.traits();
    traits.has_near_null = known_.near_null.block().columns > 0 || known_.mesh != nullptr;
    diagnose(report, outcomes, findings_, traits, settings_);
    last_failed_ = !report.converged && !stopped;
    if (report.converged || !stopped) return;
    report.reason = "stopped";
    report.diagnosis = "the monitor stopped the solve; x is the best so far, and a guess to go on from";
}

#define INSTANTIATE(T) template class PreparedSystem<T>;
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
