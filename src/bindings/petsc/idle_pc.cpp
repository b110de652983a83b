#include "idle_pc.hpp"

#include "options.hpp"

namespace krylith::petsc {
namespace {

constexpr const char* keeper_key = "krylith_idle";

PetscErrorCode view_as_idle(PC, PetscViewer viewer) {
    return boundary(viewer, [&] {
        if (has_type(viewer, {PETSCVIEWERASCII}))
            check(PetscViewerASCIIPrintf(viewer, "  not used: Krylith has its own preconditioners\n"));
    });
}

/// PETSc 3.18 cannot destroy factors of SuperLU_DIST's that it never computed, unless it has computed others on the
/// same ranks.
#if defined(PETSC_HAVE_SUPERLU_DIST) && PETSC_VERSION_LT(3, 25, 0)
constexpr bool superlu_dist_must_run = true;
#else
constexpr bool superlu_dist_must_run = false;
#endif

void run_superlu_dist_if_named(PC pc) {
    MatSolverType library = nullptr;
    if (has_type(pc, {PCLU, PCCHOLESKY})) check(PCFactorGetMatSolverType(pc, &library));
    if (library == nullptr || library != std::string_view(MATSOLVERSUPERLU_DIST)) return;
    Owned<Mat> identity;
    Owned<Mat> factors;
    MatFactorInfo info;
    check(MatCreateAIJ(communicator_of(pc), 1, 1, PETSC_DETERMINE, PETSC_DETERMINE, 1, nullptr, 0, nullptr,
                       identity.place()));
    const PetscInt row = range_of(identity).first;
    check(MatSetValue(identity, row, row, 1.0, INSERT_VALUES));
    check(MatAssemblyBegin(identity, MAT_FINAL_ASSEMBLY));
    check(MatAssemblyEnd(identity, MAT_FINAL_ASSEMBLY));
    check(MatFactorInfoInitialize(&info));
    check(MatGetFactor(identity, library, MAT_FACTOR_LU, factors.place()));
    check(MatLUFactorSymbolic(factors, identity, nullptr, nullptr, &info));
    check(MatLUFactorNumeric(factors, identity, &info));
}

/// A program may ask these for their inner solvers, which their first set-up makes but does not set up.
void make_inner_solvers(PC pc) {
    if (!has_type(pc, {PCBJACOBI, PCASM, PCGASM, PCFIELDSPLIT})) return;
    if (!superlu_dist_must_run || all_options(pc).find(MATSOLVERSUPERLU_DIST) == std::string::npos) check(PCSetUp(pc));
}

}  // namespace

IdlePc& IdlePc::of(PC pc) {
    void* keeper = nullptr;
    check(PetscContainerGetPointer(composed_with<PetscContainer>(pc, keeper_key), &keeper));
    return *static_cast<IdlePc*>(keeper);
}

PetscErrorCode IdlePc::skip_set_up(PC pc) {
    return boundary(pc, [&] {
        if (!pc->setupcalled) of(pc).is_set_up_ = false;  // it may have been reset
    });
}

template <auto Apply, class Operand>
PetscErrorCode IdlePc::wake_and(PC pc, Operand r, Operand y) {
    return boundary(pc, [&] {
        of(pc).wake();
        check(Apply(pc, r, y));
    });
}

void IdlePc::rest(PC pc) {
    if (pc->ops->setup == skip_set_up) return;
    wake();
    if (PetscObject(pc)->type_name == nullptr) check(PCSetType(pc, PCNONE));
    if (has_type(pc, {PCNONE})) return;
    if (!pc->setupcalled) make_inner_solvers(pc);
    if (!pc->setupcalled && superlu_dist_must_run) run_superlu_dist_if_named(pc);

    Owned<PetscContainer> keeper;
    check(PetscContainerCreate(communicator_of(pc), keeper.place()));
    check(PetscContainerSetPointer(keeper, this));
    check(PetscObjectCompose(PetscObject(pc), keeper_key, PetscObject(PetscContainer(keeper))));
    pc_ = Owned(pc);
    own_ = *pc->ops;
    is_set_up_ = pc->setupcalled;
    _PCOps idle{};
    idle.setup = skip_set_up;
    idle.apply = wake_and<PCApply>;
    idle.applytranspose = wake_and<PCApplyTranspose>;
    idle.matapply = wake_and<PCMatApply, Mat>;
    idle.view = view_as_idle;
    idle.setfromoptions = own_.setfromoptions;
    idle.getfactoredmatrix = own_.getfactoredmatrix;
    idle.reset = own_.reset;
    idle.destroy = own_.destroy;
    *pc->ops = idle;
}

void IdlePc::wake() {
    const Owned<PC> held = std::move(pc_);
    PC pc = held;
    if (pc == nullptr || pc->ops->setup != skip_set_up || &of(pc) != this) return;  // it has got another type
    check(PetscObjectCompose(PetscObject(pc), keeper_key, nullptr));
    // Options that were read meanwhile may have chosen another variant.
    if (pc->ops->apply != wake_and<PCApply>) own_.apply = pc->ops->apply;
    if (pc->ops->applytranspose != wake_and<PCApplyTranspose>) own_.applytranspose = pc->ops->applytranspose;
    if (pc->ops->view != view_as_idle) own_.view = pc->ops->view;
    *pc->ops = own_;
    if (!is_set_up_) pc->setupcalled = PETSC_FALSE;
#if PETSC_VERSION_GE(3, 26, 0)
    check(MatStateInvalidate(pc->matstate));
#else
    pc->matstate = pc->matnonzerostate = -1;
#endif
}

}  // namespace krylith::petsc
