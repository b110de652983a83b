#pragma once

// The near-null vectors of a solid, for rows in whole nodes. All is collective.

#include "linalg/distributed/distributed_csr.hpp"
#include "precond/solid/motions_kernels.hpp"

namespace krylith::solid {

/// The constant 1 for each of this rank's rows, up to a factor that makes the largest 1; and 0 for a fixed row.
template <class T>
Buffer<double> units_of(const DistributedCsr<T>& a, const Scaling& scaling) {
    auto units = a.workers.template allocate<double>(a.rows().count);
    const double largest = a.workers.reduce(units.size(), FindUnits<T>{a.view(), scaling.columns, units.data()});
    a.workers.device().run(units.size(), DivideUnits{largest, units.data()});
    return units;
}

template <class T>
Vectors<T> translations(const Workers& workers, const Buffer<double>& units, int size) {
    Vectors<T> made = workers.vectors<T>(units.size(), size);
    workers.device().run(units.size(), FillTranslations<T>{units.data(), size, made.block()});
    return made;
}

inline int rigid_motion_count(int dimensions) { return dimensions * (dimensions + 1) / 2; }

/// From the translations, and the places of this rank's nodes.
template <class T>
Vectors<T> rigid_motions(const Workers& workers, Block<T> translations, const Point* places, int dimensions) {
    const int size = translations.columns;
    auto [centre, count] = workers.reduce(translations.rows / size, SumPlaces<T>{places, size, translations});
    for (double& each : centre.of) each /= std::max(1.0, count);
    Vectors<T> made = workers.vectors<T>(translations.rows, rigid_motion_count(dimensions));
    workers.device().run(translations.rows, AddRotations<T>{places, centre, dimensions, translations, made.block()});
    return made;
}

}  // namespace krylith::solid
