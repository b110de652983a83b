#include "precond/saddle/fields.hpp"

#include "core/errors.hpp"
#include "precond/fields/labels.hpp"
#include "precond/preconditioner.hpp"
#include "precond/saddle/couplings.hpp"
#include "precond/saddle/field_kernels.hpp"

namespace krylith::saddle {
namespace {

template <class T>
void place_orphans(const DistributedCsr<T>& a, Buffer<Role>& roles) {
    constexpr int most_sweeps = 1000;
    GhostExchange exchange = a.exchange();
    const Buffer<Role> before = exchange.extended(roles.data());
    PlaceOrphans place{a.view().offsets, a.view().columns, before.data(), false, roles.data()};
    for (int sweep = 0;; ++sweep) {
        const auto found = a.workers.reduce(roles.size(), place);
        if (found.left == 0) return;
        place.last = found.placed == 0 || sweep == most_sweeps;
        a.workers.device().copy(before.data(), roles.data(), roles.bytes());
        exchange.refresh(before.data());
    }
}

template <class T>
Buffer<Role> roles_by_diagonal(const DistributedCsr<T>& a) {
    const Workers& workers = a.workers;
    const RowRange rows = a.rows();
    Buffer<Diagonal> kinds = workers.allocate<Diagonal>(rows.count);
    auto signs = workers.reduce(rows.count, ClassifyDiagonals<T>{a.view(), false, kinds.data()});
    // Rounding has both signs. A stabilisation that is as small through its units has one.
    if (signs.faint_positive > 0 && signs.faint_negative > 0)
        signs = workers.reduce(rows.count, ClassifyDiagonals<T>{a.view(), true, kinds.data()});
    kinds = a.exchange().extended(kinds.data());

    Buffer<Role> roles = workers.allocate<Role>(rows.count);
    const double all = static_cast<double>(rows.global);
    const double mean_length = static_cast<double>(a.entries()) / all;
    RolesByDiagonal assign{a.view().offsets,
                           a.view().columns,
                           kinds.data(),
                           signs.negative > signs.positive ? Diagonal::negative : Diagonal::positive,
                           std::max(32.0, std::min(all / 8, std::max(200.0, 10 * mean_length))),
                           8,
                           roles.data()};
    auto found = workers.reduce(rows.count, assign);
    if (found.orphans > most_border_rows) {
        assign.long_orphan = assign.long_row;
        found = workers.reduce(rows.count, assign);
    }
    if (found.long_rows > most_border_rows) {
        assign.long_orphan = assign.long_row = HUGE_VAL;
        std::ignore = workers.reduce(rows.count, assign);
    }
    if (found.orphans > 0) place_orphans(a, roles);
    return roles;
}

template <class T>
CountRoles::Sums count_roles(const DistributedCsr<T>& a, const Buffer<Role>& roles) {
    const Buffer<Role> all = a.exchange().extended(roles.data());
    return a.workers.reduce(a.rows().count, CountRoles{a.view().offsets, a.view().columns, all.data()});
}

/// The user says which rows belong together, and the roles found so far say which of those fields are constraints.
template <class T>
void follow_given_fields(const DistributedCsr<T>& a, const T* labels, Buffer<Role>& roles) {
    const Workers& workers = a.workers;
    const Index rows = a.rows().count;
    const int highest = fields::highest_label(workers, labels, rows);

    const auto all = count_roles(a, roles);
    const bool has_border = all.border > 0;
    unsigned present = 0;
    unsigned constraints = 0;
    for (int label = 0; label <= highest; ++label) {
        const auto field = workers.reduce(rows, CountField<T>{labels, roles.data(), label});
        if (field.rows == 0) continue;
        present |= 1U << label;
        if (100 * field.constraints <= field.rows) continue;
        constraints |= 1U << label;
        // Some pressures may hide behind a diagonal of the usual sign, where the material is compressible.
        const bool plausible =
            field.constraints == all.constraints && 3 * field.rows < 1.05 * (all.primal + all.constraints);
        if (field.constraints < 0.9 * field.rows && !plausible) {
            refuse(
                "field {} mixes {} constraints, such as pressures or multipliers, with {} other unknowns; give the "
                "constraints a field of their own, or leave out the fields",
                label, field.constraints, field.rows - field.constraints);
        }
    }
    if (all.constraints == 0 && std::popcount(present) > 1 && !has_border) constraints = std::bit_floor(present);
    if (constraints == present || (constraints == 0 && !has_border)) {
        refuse("the fields do not part the constraints from the other unknowns; give two at least, or leave them out");
    }
    workers.device().run(rows, RolesByField<T>{labels, constraints, roles.data()});
}

}  // namespace

template <class T>
Fields find_fields(const DistributedCsr<T>& a, Block<T> given) {
    const Workers& workers = a.workers;
    const Device::Phase phase(workers.device(), "fields");
    const Index rows = a.rows().count;
    Buffer<Role> roles = roles_by_diagonal(a);
    const auto found = count_roles(a, roles);
    const bool parted = 2 * found.touching < found.primal && part_by_couplings(a, roles);
    if (given.columns > 0) {
        follow_given_fields(a, given.data, roles);
    } else if (found.primal == 0 || (!parted && found.constraints + found.border == 0)) {
        throw Unsuited(
            "--precond saddle finds no constraints, by the diagonal or by the couplings; give --fields, or name "
            "another preconditioner");
    }
    const auto select = [&](Role role) {
        Buffer<Index> marks = workers.allocate<Index>(rows + 1);
        workers.device().run(rows, MarkRole{roles.data(), role, marks.data()});
        return Selection::of(workers, std::move(marks));
    };
    Fields made{{}, select(Role::primal), select(Role::constraint), select(Role::border), given.columns > 0};
    made.roles = std::move(roles);
    return made;
}

template <class T>
bool still_fit(const Fields& fields, const DistributedCsr<T>& a) {
    const Workers& workers = a.workers;
    const Buffer<Diagonal> kinds = workers.allocate<Diagonal>(a.rows().count);
    std::ignore = workers.reduce(kinds.size(), ClassifyDiagonals<T>{a.view(), false, kinds.data()});
    return workers.reduce(kinds.size(), CountChangedRows{kinds.data(), fields.roles.data()}) == 0;
}

#define INSTANTIATE(T)                                               \
    template Fields find_fields(const DistributedCsr<T>&, Block<T>); \
    template bool still_fit(const Fields&, const DistributedCsr<T>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith::saddle
