#include "precond/saddle/field_hints.hpp"

#include "linalg/vectors.hpp"
#include "precond/saddle/saddle_kernels.hpp"

namespace krylith::saddle {

template <class T>
FieldHints<T> FieldHints<T>::of(const PreconditionerInput<T>& input, const Selection& field) {
    const Workers workers(input.a->context());
    Device& device = workers.device();
    const Index rows = field.members.size();
    const LocalIndex* const members = field.members.data();
    FieldHints made;
    if (workers.ranks().any(input.given_rows != nullptr)) {
        made.given_rows = workers.allocate<LocalIndex>(rows);
        device.run(rows, TakeMembers<LocalIndex>{input.given_rows, members, nullptr, made.given_rows.data()});
    }
    if (input.mesh != nullptr) {
        const Block<double> places = input.mesh->places.block();
        made.mesh.places = workers.vectors<double>(rows, places.columns);
        made.mesh.unknowns_per_node = 1;
        for (int j = 0; j < places.columns; ++j)
            device.run(rows, TakeMembers<double>{places.column(j), members, nullptr, made.mesh.places.column(j)});
    }
    made.near_null = workers.vectors<T>(rows, input.near_null.columns);
    for (int j = 0; j < input.near_null.columns; ++j) {
        T* const part = made.near_null.column(made.near_null_count);
        device.run(rows, TakeMembers<T>{input.near_null.column(j), members, input.scaling.columns, part});
        made.near_null_count += norm(workers.context(), part, rows) > 0 ? 1 : 0;
    }
    return made;
}

#define INSTANTIATE(T) template struct FieldHints<T>;
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith::saddle
