#pragma once

#include <petsc/private/pcimpl.h>

#include "calls.hpp"

namespace krylith::petsc {

/// PETSc sets up the PC of every KSP, which for one that Krylith does not use is a waste, or even fails. This keeps it
/// from that, until someone applies it. The PC keeps its type and its settings, since the program may hold parts of it.
class IdlePc {
public:
    IdlePc() = default;
    IdlePc(const IdlePc&) = delete;
    IdlePc& operator=(const IdlePc&) = delete;

    /// Collective.
    void rest(PC pc);
    /// Gives the PC back as it was. It has to be called before this object ends.
    void wake();

private:
    static IdlePc& of(PC pc);
    static PetscErrorCode skip_set_up(PC pc);
    template <auto Apply, class Operand = Vec>
    static PetscErrorCode wake_and(PC pc, Operand r, Operand y);

    Owned<PC> pc_;
    _PCOps own_{};
    bool is_set_up_ = false;
};

}  // namespace krylith::petsc
