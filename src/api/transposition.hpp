#pragma once

// The option "transpose". What the caller gives for A is turned into the same for op(A) as it comes in, so nothing
// below the public classes knows of the option.

#include <krylith/matrix.hpp>
#include <krylith/report.hpp>

#include "api/session.hpp"
#include "device/stream.hpp"
#include "linalg/dense/distributed_matrix.hpp"

namespace krylith {

/// What this session does to the matrices that it takes. One that hands them to working ranks leaves that to them.
Op transposition_of(const Session& session);

/// Collective. A copy of op(`given`) on the device. Each entry stays on its rank, so a transpose has the axes of the
/// layout swapped. `given` is in either kind of memory.
template <Scalar T>
DistributedMatrix<T> copy_to_device(const Context& context, Stream& stream, const DistributedView<T>& given, Op op);

/// Collective. op(`matrix`), which its symmetry makes either itself or its conjugate. Refuses one without symmetry.
template <class T>
LinearOperator<T> transposed_operator(const Context& context, LinearOperator<T> matrix, Op op);

/// Tells what A then stands for in the report.
void note_transposition(Report& report, Op op);

}  // namespace krylith
