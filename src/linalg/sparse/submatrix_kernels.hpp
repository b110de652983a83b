#pragma once

#include "linalg/sell/stored_rows.hpp"

namespace krylith::submatrix {

template <class T>
struct MarkMembers {
    const T* labels;
    int lowest;
    int highest;
    Index* marks;
    KRYLITH_HD void operator()(Index i) const {
        marks[i] = real(labels[i]) >= lowest && real(labels[i]) <= highest ? 1 : 0;
    }
};

/// Over the chosen rows: copies their nonzeros in the chosen columns. While it has no values, only gives the lengths.
template <class T>
struct CopyEntries {
    StoredRows stored;
    const T* values;
    const LocalIndex* rows;
    const double* numbers;
    Index* offsets;
    T* copied = nullptr;
    Index* member_columns = nullptr;      ///< either these, counted among the members
    LocalIndex* local_columns = nullptr;  ///< or these, as the matrix has them

    KRYLITH_HD void operator()(Index i) const {
        const StoredRow entries = stored.entries(rows[i]);
        Index place = copied != nullptr ? offsets[i] : 0;
        for (Index k = 0; k < entries.width; ++k) {
            const LocalIndex column = entries.column(k);
            const T value = values[entries.position(k)];
            if (value == T{0} || numbers[column] < 0) continue;
            if (copied != nullptr) copied[place] = value;
            if (member_columns != nullptr) member_columns[place] = static_cast<Index>(numbers[column]);
            if (local_columns != nullptr) local_columns[place] = column;
            ++place;
        }
        if (copied == nullptr) offsets[i] = place;
    }
};

}  // namespace krylith::submatrix
