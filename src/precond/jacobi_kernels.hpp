#pragma once

#include "device/kernel.hpp"

namespace krylith {

template <class T>
struct InvertDiagonal {
    T* diagonal;
    KRYLITH_HD void operator()(Index i) const {
        const T inverse = T{1} / diagonal[i];
        diagonal[i] = is_finite(inverse) ? inverse : T{1};
    }
};

}  // namespace krylith
