#pragma once

#include "core/types.hpp"

namespace krylith {

/// Compressed sparse rows in device memory.
template <class T>
struct CsrView {
    const Index* offsets;
    LocalIndex* columns;
    T* values;
};

}  // namespace krylith
