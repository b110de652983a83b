#pragma once

#include "solve/iteration.hpp"
#include "strategy/strategy.hpp"

namespace krylith {

/// What a step costs, and what deflation adds, in passes over a vector. It rests on counts alone.
struct StepPasses {
    StepPasses() = default;
    StepPasses(const Strategy& strategy, const MethodSpec& spec);

    /// The cost of a step that so many modes deflate, over that of a plain one.
    [[nodiscard]] double factor_with(int modes) const { return 1 + (deflating + modes * each_mode) / plain; }

    double plain = 1;
    double deflating = 0;
    double each_mode = 0;
};

/// Decides when the slow modes that earlier solves have shown deflate the next. A long solve leaves its iterates, and
/// if they promise a gain, the next ones are deflated and refine the modes until that gains no more. Deflation that
/// does not pay is left, and tried again ever more seldom. All is collective, and decided by counts.
template <Scalar T>
class Deflation {
public:
    explicit Deflation(Matrix<T>& a) : space_(a) {}

    /// Before one right-hand side. It may take the memory of so many vectors. Unless it `may_deflate`, it only watches.
    void prepare(Iteration<T>& iteration, const StepPasses& passes, int vectors, bool may_deflate);
    /// Whether a deflated solve has taken longer than a plain one would.
    [[nodiscard]] bool is_overdue(const Outlook& outlook) const { return outlook.steps > most_steps_; }
    /// After the solve has converged in the attempt that it began with, in `steps` that reduced the residual by e^gain.
    void learn(const Iteration<T>& iteration, Index steps, double gain);
    /// After a deflated solve has failed or is overdue.
    void give_up();

    void follow(const EquilibratedMatrix<T>& from, const EquilibratedMatrix<T>& to);
    /// True if that frees memory.
    bool forget();
    [[nodiscard]] int modes() const { return space_.modes().columns; }

private:
    /// The steps in which the residual falls by a factor of e.
    struct Pace {
        double plain = 0;
        double best = 0;  ///< since the modes were last found wanting
    };

    void consider(const Iteration<T>& iteration, Index steps, double gain);
    void judge(Index steps, double gain);
    void refine(Iteration<T>& iteration);

    RecycleSpace<T> space_;
    std::pair<const MethodType*, const PreconditionerType*> attempt_{};  ///< that all this is known of
    StepPasses passes_;
    int most_modes_ = 0;
    Pace pace_;
    Index most_steps_ = 0;
    bool has_news_ = false;  ///< the space has iterates that the modes are to learn from
    int refinements_ = 0;    ///< that may yet fail to gain, before the modes stay as they are
    int losses_ = 0;         ///< deflated solves in a row that did not pay
    bool has_paid_ = false;
    int rest_ = 0;  ///< solves before the next trial
    int failed_trials_ = 0;
};

}  // namespace krylith
