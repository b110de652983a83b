#include "strategy/recognition.hpp"

#include <fmt/core.h>

#include "precond/classical/recognise.hpp"
#include "precond/helmholtz/recognise.hpp"
#include "precond/maxwell/recognise.hpp"
#include "precond/saddle/recognise.hpp"
#include "precond/solid/recognise.hpp"

namespace krylith {
namespace {

using Place = Recognition::Place;

/// With fewer points to a wave, a coarse level cannot hold it.
constexpr double least_points_per_wave = 6;

Recognition found(const char* preconditioner, std::string evidence, Place place = Place::first) {
    return {preconditioner_named(preconditioner), std::move(evidence), place};
}

template <Scalar T>
class Recogniser {
public:
    Recogniser(const EquilibratedMatrix<T>& matrix, const Traits& traits, const Clues<T>& clues)
        : traits_(traits),
          clues_(clues),
          scaled_(dynamic_cast<SparseMatrix<T>&>(matrix.scaled())),
          for_multigrid_(dynamic_cast<const SparseMatrix<T>&>(matrix.for_multigrid())),
          scaling_(matrix.is_scaled() ? matrix.equilibration().scaling() : Scaling()),
          like_m_matrix_(20 * traits.survey.opposed < traits.rows - traits.fixed_rows) {}

    // The tests that are surest of their answer come first.
    [[nodiscard]] Recognition run() const {
        const MeshHints<T>* mesh = clues_.mesh;
        if (mesh != nullptr && mesh->gradient) return found("maxwell", "a discrete gradient is given", Place::hinted);
        if (!traits_.room_for_amg) return {};
        if (has_edges()) return found("maxwell", "the matrix is curl curl on edges");
        if (const std::optional<double> points = points_per_wave()) {
            if (*points < least_points_per_wave || elements().elastic) return {};
            return found("helmholtz", fmt::format("the matrix has waves of about {:.0f} points", *points));
        }
        if (may_have_constraints() && looks_like_saddle_point(scaled_, scaling_))
            return found("saddle", "the matrix is a saddle point", clues_.has_fields ? Place::hinted : Place::first);
        if (traits_.suits_multigrid() && mesh != nullptr && mesh->unknowns_per_node > 1)
            return found("solid", "coordinates are given for nodes with several unknowns", Place::hinted);
        Recognition kind = traits_.suits_multigrid() && !traits_.is_dominant() ? of_strong_diagonal() : Recognition();
        if (kind.preconditioner == nullptr && clues_.has_fields && traits_.survey.weak == 0)
            return found("fields", "fields are given", Place::hinted);
        return kind;
    }

private:
    [[nodiscard]] bool has_edges() const {
        return !like_m_matrix_ && traits_.suits_multigrid() && !traits_.is_dominant() &&
               (traits_.structure.symmetric || traits_.structure.hermitian) && maxwell::looks_like_curl_curl(scaled_);
    }

    /// An absorbing layer may turn the signs of some diagonal entries.
    [[nodiscard]] std::optional<double> points_per_wave() const {
        if (100 * traits_.survey.weak > traits_.rows || traits_.looks_elliptic() || traits_.is_dominant()) return {};
        return helmholtz::points_per_wave(for_multigrid_);
    }

    /// Stabilised elements have a diagonal of one sign if their continuity rows are negated, but then no symmetry.
    [[nodiscard]] bool may_have_constraints() const {
        const Structure& s = traits_.structure;
        return std::max(s.positive_diagonals, s.negative_diagonals) < traits_.rows || traits_.survey.weak > 0 ||
               (!s.may_be_definite && !like_m_matrix_);
    }

    [[nodiscard]] ElementTraits elements() const {
        if (like_m_matrix_) return {};
        return recognise_elements(for_multigrid_, clues_.given_rows,
                                  &for_multigrid_ == &scaled_ ? scaling_ : Scaling());
    }

    [[nodiscard]] Recognition of_strong_diagonal() const {
        const ElementTraits seen = elements();
        const bool hermitian = traits_.structure.may_be_definite;
        const Place place = traits_.is_easy() && !traits_.looks_elliptic() ? Place::after_jacobi : Place::first;
        // A time step or a reaction leaves Jacobi a chance, but may be too weak for it.
        const bool on_a_mesh = traits_.looks_elliptic() || traits_.is_easy() || (!hermitian && seen.high_order);
        if (on_a_mesh && !clues_.has_near_null && !seen.elastic && !(hermitian && seen.nodal)) {
            const std::string_view reason =
                reason_for_classical(for_multigrid_, hermitian, hermitian && seen.high_order);
            if (!reason.empty()) return found("classical", std::string(reason), place);
        }
        if (seen.nodal) {
            return found("solid", seen.elastic ? "the matrix is that of a solid" : "each node has several unknowns",
                         clues_.mesh != nullptr || clues_.has_near_null ? Place::hinted : place);
        }
        if (!seen.high_order) return {};
        return {preconditioner_named("amg"), "the elements are of a high order", place, true};
    }

    const Traits& traits_;
    const Clues<T>& clues_;
    SparseMatrix<T>& scaled_;
    const SparseMatrix<T>& for_multigrid_;
    Scaling scaling_;
    bool like_m_matrix_;
};

}  // namespace

template <Scalar T>
Recognition recognise(const EquilibratedMatrix<T>& matrix, const Traits& traits, const Clues<T>& clues) {
    if (!traits.sparse) return {};
    const Device::Phase phase(matrix.given().context().device(), "recognise");
    try {
        return Recogniser<T>(matrix, traits, clues).run();
    } catch (const MachineError& error) {
        if (!error.on_every_rank()) throw;
        return {};  // the preconditioner would not fit either
    }
}

#define INSTANTIATE(T) template Recognition recognise(const EquilibratedMatrix<T>&, const Traits&, const Clues<T>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
