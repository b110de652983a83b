// What PETSc calls when it loads the library, and -krylith_everywhere.

#include <petsc/private/kspimpl.h>

#include <array>
#include <cstdio>

#include "hints.hpp"
#include "host_system.hpp"
#include "options.hpp"
#include "rows.hpp"
#include "types.hpp"

namespace krylith::petsc {
namespace {

/// Registers `ours` under those of the names that PETSc knows, and keeps what it had under them in `own`.
template <class Register, class Function, std::size_t Count>
void replace_constructors(PetscFunctionList list, Register register_type, const std::array<const char*, Count>& names,
                          std::array<Function, Count>& own,
                          const std::type_identity_t<std::array<Function, Count>>& ours) {
    for (std::size_t i = 0; i < Count; ++i) {
        Function found = nullptr;
        check(PetscFunctionListFind(list, names[i], &found));
        if (found == nullptr || found == ours[i]) continue;
        own[i] = found;
        check(register_type(names[i], ours[i]));
    }
}

/// The methods that do nothing but solve a square system.
constexpr std::array plain_methods{KSPPREONLY, "none",    KSPRICHARDSON, KSPCG,     KSPPIPECG,    KSPGROPPCG, KSPFCG,
                                   KSPCR,      KSPMINRES, KSPSYMMLQ,     KSPGMRES,  KSPFGMRES,    KSPLGMRES,  KSPDGMRES,
                                   KSPPGMRES,  KSPGCR,    KSPBCGS,       KSPIBCGS,  KSPFBCGS,     KSPBCGSL,   KSPBICG,
                                   KSPCGS,     KSPTFQMR,  KSPTCQMR,      KSPPIPECR, KSPPIPEFGMRES};

/// PETSc adds one of these words to the prefix of each solver inside a PC, which may reach into it for its factors.
bool is_inner_solver(KSP ksp) {
    const std::string prefix = "_" + prefix_of(ksp);
    return std::ranges::any_of(std::array{"_sub_", "_mg_", "_fieldsplit_", "_pc_", "_redundant_", "_redistribute_",
                                          "_telescope_", "_fetidp_", "_deflation_", "_is_local"},
                               [&](const char* word) { return prefix.find(word) != std::string::npos; });
}

/// Smoothers, single applications of an approximate PC and estimates of eigenvalues are no solves.
bool can_take_over(KSP ksp) {
    Mat a = nullptr;
    Mat p = nullptr;
    PC pc = nullptr;
    check(KSPGetOperators(ksp, &a, &p));
    check(KSPGetPC(ksp, &pc));
    if (ksp->calc_sings || ksp->calc_ritz || has_type(pc, {type_name})) return false;
    if (composed_with<PetscObject>(ksp, own_solver_key) != nullptr || is_inner_solver(ksp)) return false;
    if (has_type(ksp, {KSPPREONLY, "none"}) ? !is_factorisation(pc) || a != p : only_counts_steps(ksp)) return false;
    return has_entries(a) || has_entries(p);
}

/// PETSc's own constructor and set-up of each.
using KspFunction = PetscErrorCode (*)(KSP);
std::array<KspFunction, plain_methods.size()> own_constructors{};
std::array<KspFunction, plain_methods.size()> own_set_ups{};

PetscErrorCode set_up_either(KSP ksp, std::size_t method) {
    return boundary(ksp, [&] {
        if (!can_take_over(ksp)) return own_set_ups[method] != nullptr ? check(own_set_ups[method](ksp)) : void();
        const PetscBool guess_zero = ksp->guess_zero;
        const bool was_direct = has_type(ksp, {KSPPREONLY, "none"});
        check(KSPSetType(ksp, type_name));
        if (was_direct) check(KSPSetNormType(ksp, KSP_NORM_UNPRECONDITIONED));
        ksp->guess_zero = guess_zero;
        ksp->pc_side = PC_LEFT;
        check(ksp->ops->setup(ksp));
    });
}

PetscErrorCode create_standing_in(KSP ksp, std::size_t method, KspFunction set_up) {
    return boundary(ksp, [&] {
        check(own_constructors[method](ksp));
        own_set_ups[method] = std::exchange(ksp->ops->setup, set_up);
    });
}

/// A method stays itself until its set-up. By then the program has made the calls that only this type understands,
/// and has given it a matrix.
template <std::size_t Method>
PetscErrorCode stand_in(KSP ksp) {
    return create_standing_in(ksp, Method, [](KSP self) { return set_up_either(self, Method); });
}

template <std::size_t... Method>
void stand_in_everywhere(std::index_sequence<Method...> /*methods*/) {
    replace_constructors(KSPList, KSPRegister, plain_methods, own_constructors, {stand_in<Method>...});
}

/// The types that a PC may have while the program gives it hints: those that take any, and the defaults. A new type
/// drops all that listens to a PC, so these listen from the start.
constexpr std::array hinted_types{PCGAMG, PCHYPRE,  PCML, PCFIELDSPLIT, PCBJACOBI, PCILU,
                                  PCICC,  PCJACOBI, PCLU, PCCHOLESKY,   PCNONE};
using PcFunction = PetscErrorCode (*)(PC);
std::array<PcFunction, hinted_types.size()> own_pc_constructors{};

PetscErrorCode create_listening(PC pc, std::size_t type) {
    return boundary(pc, [&] {
        check(own_pc_constructors[type](pc));
        listen_for_hints(pc);
    });
}

template <std::size_t... Type>
void listen_from_the_start(std::index_sequence<Type...> /*types*/) {
    replace_constructors(PCList, PCRegister, hinted_types, own_pc_constructors,
                         {[](PC pc) { return create_listening(pc, Type); }...});
}

/// The layout of PETSc's objects differs between its versions and builds.
bool is_built_for_this_petsc() {
    std::array<std::int64_t, 2> version{};  // room for either size of integer
    PetscDataType scalar = PETSC_DATATYPE_UNKNOWN;
    PetscBool found = PETSC_FALSE;
    std::size_t index_bytes = 0;
    check(PetscGetVersionNumber(reinterpret_cast<PetscInt*>(&version[0]), reinterpret_cast<PetscInt*>(&version[1]),
                                nullptr, nullptr));
    if (PETSC_COMM_WORLD == MPI_COMM_NULL || version[0] != PETSC_VERSION_MAJOR || version[1] != PETSC_VERSION_MINOR)
        return false;
    check(PetscDataTypeFromString("scalar", &scalar, &found));
    check(PetscDataTypeGetSize(PETSC_INT, &index_bytes));
    return scalar == PETSC_SCALAR && index_bytes == sizeof(PetscInt);
}

}  // namespace
}  // namespace krylith::petsc

/// PETSc finds this by the name of the library. A program that links the library calls it after PetscInitialize.
extern "C" [[gnu::visibility("default")]] PetscErrorCode PetscDLLibraryRegister_krylith_petsc() {
    using namespace krylith::petsc;
    try {
        if (!is_built_for_this_petsc()) {
            std::fprintf(stderr,
                         "Krylith: libkrylith_petsc.so was built for PETSc %d.%d with %s scalars of %zu bytes and "
                         "%zu-bit indices, but this program runs another PETSc. Build it against that one, as "
                         "petsc.md in Krylith's manual says.\n",
                         PETSC_VERSION_MAJOR, PETSC_VERSION_MINOR, sizeof(Scalar) > sizeof(double) ? "complex" : "real",
                         sizeof(PetscScalar), 8 * sizeof(PetscInt));
            return PETSC_ERR_LIB;
        }
        check(KSPRegister(type_name, create_ksp));
        check(PCRegister(type_name, create_pc));
        listen_from_the_start(std::make_index_sequence<hinted_types.size()>());
        if (is_everywhere()) stand_in_everywhere(std::make_index_sequence<plain_methods.size()>());
        return PetscErrorCode(0);
    } catch (const Failure& failure) {
        return failure.code;
    }
}
