#pragma once

#include <array>
#include <optional>

#include "calls.hpp"

namespace krylith::petsc {

/// When a solve ends.
struct Goal {
    double rtol = 0;
    double atol = 0;
    std::int64_t max_iterations = 10'000;
    /// It stands in for a factorisation, and so aims far lower. To fall short of that is no failure.
    bool exact = false;

    /// With what the user has named as options of Krylith's.
    [[nodiscard]] Goal under(const Options& options) const;
};

/// What a solver is made from.
struct Problem {
    Mat a = nullptr;  ///< it has entries
    Mat p = nullptr;  ///< to build the preconditioner from; it has entries, or is null
    PC pc = nullptr;  ///< the one that has the hints
    bool transposed = false;
    bool keeps_p = false;  ///< a `p` that was taken earlier stays
    /// As it stands at the set-up, whose choice of a preconditioner heeds it.
    std::int64_t max_iterations = Goal().max_iterations;
};

/// A Solver that follows one of PETSc's matrices as it changes. All is collective.
class MatrixSolver {
public:
    [[nodiscard]] const Options& options() const { return options_; }
    /// Other options than before need a new set-up.
    void set_options(Options options);
    void forget() { kept_ = {}; }

    /// Sets up, or takes new values, or does nothing, as the problem has changed. It reads the entries if PETSc has
    /// noted a change, or if it `distrusts` that.
    void follow(const Problem& problem, bool distrusts = false);
    [[nodiscard]] bool has_followed() const { return !kept_.state.empty(); }

    /// After `follow`. `x` comes as the guess. The reason is "not_finite" if the matrix, b or the guess is not.
    Report solve(const Problem& problem, const Goal& goal, Vec b, Vec x);
    /// The same for the columns of two dense matrices.
    Report solve(const Problem& problem, const Goal& goal, Mat b, Mat x);

    /// Says what the last solve ran, and how it ended.
    void view(PetscViewer viewer, const std::string& prefix) const;

private:
    /// What a solve can do without. A program did not give them for Krylith's sake, so it may not fail for them.
    enum Extra : unsigned { guides = 1, null_space = 2, other_matrix = 4 };

    struct Hashes {
        std::size_t structure = 0;  ///< the pattern and the guides
        std::size_t values = 0;     ///< and the null spaces
        std::size_t other_matrix = 0;
    };

    struct Kept {
        std::optional<Solver<Scalar>> solver;
        std::vector<std::int64_t> state;
        Hashes hashes;
        bool is_finite = true;
        bool has_transposed = false;  ///< since it took its values
        unsigned given = 0;
        unsigned left_out = 0;
        std::string why_left_out;
        std::optional<std::tuple<double, double, std::int64_t>> tolerances;
    };

    void load(const Problem& problem);
    /// Runs `work` again without some extras for as long as the library refuses it.
    void insist(const Problem& problem, const std::function<void()>& work);
    Report solve(const Problem& problem, const Goal& goal, std::span<const Scalar> b, std::span<Scalar> x, int count);
    Report solve_transposed(Mat a, std::span<const Scalar> b, std::span<Scalar> x, int count);

    Options options_;
    Kept kept_;
    std::optional<Report> last_;
    std::array<int, 2> loads_{};  ///< set-ups and updates
};

}  // namespace krylith::petsc
