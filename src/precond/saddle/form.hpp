#pragma once

#include <fmt/core.h>

#include <string>

#include "precond/amg/cycle.hpp"
#include "precond/saddle/blocks.hpp"

namespace krylith::saddle {

/// What a form needs beside its blocks. The arrays must outlive it.
struct Setting {
    Workers workers;
    SolverSpec spec;
    const LocalIndex* primal_rows;  ///< the user's numbers of the fields' rows; both are null if the order is theirs
    const LocalIndex* constraint_rows;
    bool has_border;
};

/// An approximate inverse of [F G; B C]. All is collective.
template <Scalar S>
class Form {
public:
    virtual ~Form() = default;

    /// For the first values, or for others on the same fields. Throws Unsuited if the blocks are not of its kind.
    virtual void set_up(Blocks<Wide<S>> blocks) = 0;
    /// Only enqueues. It spoils the two parts of the residual.
    virtual void apply(S* r_u, S* r_p, S* u, S* p) = 0;
    [[nodiscard]] virtual bool capturable() const = 0;
    /// What it takes the system for, in words.
    [[nodiscard]] virtual std::string account() const = 0;
};

/// For flow, mixed elasticity and Darcy's law: most primal unknowns touch a constraint.
template <Scalar S>
std::unique_ptr<Form<S>> schur_form(const Setting& setting);

/// For a few multipliers beside an elliptic F, or for none. With a border, F may be singular.
template <Scalar S>
std::unique_ptr<Form<S>> augmented_form(const Setting& setting);

/// For optimal control. Null unless each constraint is the differential equation of one primal unknown.
template <Scalar S>
std::unique_ptr<Form<S>> control_form(const Blocks<Wide<S>>& blocks, const Setting& setting);

}  // namespace krylith::saddle
