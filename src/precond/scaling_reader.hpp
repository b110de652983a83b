#pragma once

#include "linalg/scaling.hpp"

namespace krylith {

/// A preconditioner that works in the user's units. New values come under a scaling of their own, and it is told of
/// that before `take_values`.
class ScalingReader {
public:
    virtual ~ScalingReader() = default;
    /// As in PreconditionerInput.
    virtual void take_scaling(const Scaling& scaling) = 0;
};

}  // namespace krylith
