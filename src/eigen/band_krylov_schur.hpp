#pragma once

#include <optional>

#include "eigen/band_arnoldi.hpp"
#include "eigen/filter_polynomial.hpp"
#include "eigen/krylov_schur.hpp"

namespace krylith {

/// Values and residuals are those of the operator S, unless they are said to be ranked.
template <Scalar T>
struct BandTask {
    int count = 1;
    Which which = Which::largest_magnitude;
    ComplexDouble offset = 0;  ///< a value is ranked once it is `shifted_further` by this
    bool hermitian = false;    ///< under the inner product
    /// Whether each vector that starts or ends the iteration passes through S, which takes out its null vectors. A
    /// singular inner product cannot see them, and the residuals of a pencil would magnify them.
    bool purifies = false;
    int size = 0;       ///< as in EigenTask
    int most_size = 0;  ///< to which it grows while the restarts go on
    int width = 1;
    Index max_steps = 10000;
    std::uint64_t seed = 0;

    /// The residual that a value is likely to need.
    std::function<double(ComplexDouble)> tolerance{};
    /// The merit by which a ranked value must be outdone to be displaced. It may be infinite.
    std::function<double(ComplexDouble)> blur{};
    /// Collective. For each pair, its true residual over what is allowed. If it is empty, the estimates are believed.
    std::function<std::vector<double>(std::span<const ComplexDouble>, Block<T>)> check{};
    /// Collective. Gets the pairs that have converged, and the residual estimated over that needed. It may throw.
    std::function<void(int, double)> progress{};
};

/// The Krylov-Schur method for an operator that is dear: it looks at its Ritz values after each step, and leaves the
/// last word on them to the task. All is collective.
template <Scalar T>
class BandKrylovSchur {
public:
    /// The inner product is xᴴB y, or the usual one if `b` is null. The iteration starts from sums of the columns of
    /// `start`, if it has any.
    BandKrylovSchur(Operator<T>& op, Operator<T>* b, BandTask<T> task, Block<T> start);

    /// Until the best pairs of the subspace pass the check.
    EigenOutcome converge();
    /// After that: locks them, and searches the rest of the space from a random vector, until its filter polynomial
    /// rules out better eigenvalues and further copies. Those that it finds take their places.
    EigenOutcome search();
    /// After an exception: takes the best pairs so far, without the operator.
    void salvage();

    /// As in RitzPairs. The vectors are orthonormal under the inner product if the operator is Hermitian.
    [[nodiscard]] const std::vector<ComplexDouble>& values() const { return values_; }
    [[nodiscard]] Block<T> vectors() const { return vectors_.part(0, static_cast<int>(values_.size())); }
    /// Those that the values have in the projected matrix.
    [[nodiscard]] const std::vector<double>& conditions() const { return conditions_; }
    /// Of all Ritz values, wanted or not.
    [[nodiscard]] double spectral_radius() const;
    /// Whether the subspace is all that the inner product sees. There may then be fewer values than were wanted.
    [[nodiscard]] bool is_exhaustive() const { return arnoldi_.width() == 0; }
    [[nodiscard]] bool is_indefinite() const { return arnoldi_.is_indefinite(); }
    [[nodiscard]] Index steps() const { return steps_; }
    [[nodiscard]] Index restarts() const { return restarts_; }

private:
    double widen(int count, Block<T> start = {});
    void make_spare();
    bool advance(int needed);
    void lock(int kept);
    bool lock_dominant(int wanted);
    [[nodiscard]] int wanted() const { return form_.whole(std::min(task_.count, form_.order())); }
    [[nodiscard]] double radius() const;
    [[nodiscard]] double floor() const { return epsilon<T> * radius(); }
    [[nodiscard]] bool has_settled() const;
    [[nodiscard]] double goal(int wanted) const;
    void take_pairs(bool purifies);
    double check_pairs();
    [[nodiscard]] double merit_of(ComplexDouble value) const;
    [[nodiscard]] double bar_of(int found) const;
    [[nodiscard]] bool found_more() const;
    [[nodiscard]] double shortfall_of_search() const;

    Operator<T>& op_;
    const Communicator& ranks_;
    BandTask<T> task_;
    BandArnoldi<T> arnoldi_;
    SchurForm<T> form_{0};
    std::optional<FilterPolynomial> filter_;  ///< during a search
    Vectors<T> spare_;
    Vectors<T> vectors_;
    std::vector<ComplexDouble> values_;
    std::vector<double> conditions_;
    int cycles_ = 0;            ///< at this size, since the last lock
    int locked_ = 0;            ///< leading values that dwarf the others
    bool have_passed_ = false;  ///< the pairs, their check
    double strictness_ = 1;     ///< a factor on the tolerances, once a check has failed
    Index steps_ = 0;
    Index restarts_ = 0;
};

}  // namespace krylith
