#include <algorithm>
#include <array>

#include "core/errors.hpp"
#include "precond/preconditioner.hpp"

// Each defines NAME_preconditioner() beside its code.
#define FOR_EACH_PRECONDITIONER(VISIT) \
    VISIT(no)                          \
    VISIT(jacobi)                      \
    VISIT(block_jacobi)                \
    VISIT(chebyshev)                   \
    VISIT(ilu)                         \
    VISIT(schwarz)                     \
    VISIT(amg)                         \
    VISIT(classical)                   \
    VISIT(helmholtz)                   \
    VISIT(solid)                       \
    VISIT(maxwell)                     \
    VISIT(lu)                          \
    VISIT(fields)                      \
    VISIT(saddle)                      \
    VISIT(solver)

namespace krylith {

#define DECLARE(name) const PreconditionerType& name##_preconditioner();
FOR_EACH_PRECONDITIONER(DECLARE)

std::span<const PreconditionerType* const> preconditioner_types() {
#define LIST(name) &name##_preconditioner(),
    static const std::array types{FOR_EACH_PRECONDITIONER(LIST)};
    return types;
}

const PreconditionerType* preconditioner_named(std::string_view name) {
    const auto found = std::ranges::find(preconditioner_types(), name, &PreconditionerType::name);
    return found != preconditioner_types().end() ? *found : nullptr;
}

template <Scalar S>
std::unique_ptr<Preconditioner<S>> make_preconditioner(const PreconditionerType& type,
                                                       const PreconditionerInput<Wide<S>>& input) {
    const Device::Phase phase(input.a->context().device(), "preconditioner");
    if (type.needs == PreconditionerType::Needs::entries && dynamic_cast<SparseMatrix<Wide<S>>*>(input.a) == nullptr) {
        refuse("--precond {} needs a sparse matrix; for a dense one or an operator, name jacobi or none", type.name);
    }
    return std::get<PreconditionerType::Factory<S>>(type.factories)(input);
}

#define INSTANTIATE(S)                                                                            \
    template std::unique_ptr<Preconditioner<S>> make_preconditioner<S>(const PreconditionerType&, \
                                                                       const PreconditionerInput<Wide<S>>&);
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)

}  // namespace krylith
