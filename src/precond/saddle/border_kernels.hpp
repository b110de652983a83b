#pragma once

#include "device/kernel.hpp"

namespace krylith::saddle {

/// x += factor e, where e is the unit vector of the border's row `which`. Without `keeps`, x starts from zero.
template <class S>
struct AddUnitVector {
    const LocalIndex* numbers;
    int which;
    double factor;
    bool keeps;
    S* x;
    KRYLITH_HD void operator()(Index i) const {
        x[i] = (keeps ? x[i] : S{0}) + from_parts<S>(numbers[i] == which ? factor : 0, 0);
    }
};

/// Over all rows of the border: x less r, for this rank's own, and zero for the others. Null r stands for zeros.
template <class S>
struct GatherBorder {
    const LocalIndex* members;
    Index first;
    Index count;
    const S* x;
    const S* r;
    Wide<S>* gathered;
    KRYLITH_HD void operator()(Index j) const {
        const Index own = j - first;
        const bool is_own = own >= 0 && own < count;
        gathered[j] = is_own ? widen(x[own]) - (r != nullptr ? widen(r[members[own]]) : Wide<S>{0}) : Wide<S>{0};
    }
};

/// y = A x, for a small matrix that is stored by columns.
template <class T>
struct SmallProduct {
    const T* a;
    int size;
    const T* x;
    T* y;
    KRYLITH_HD void operator()(Index i) const {
        T sum = 0;
        for (int j = 0; j < size; ++j) sum += a[i + Index{j} * size] * x[j];
        y[i] = sum;
    }
};

/// z -= Z y
template <class S>
struct SubtractResponses {
    Block<S> responses;
    const Wide<S>* y;
    S* z;
    KRYLITH_HD void operator()(Index i) const {
        Wide<S> sum = widen(z[i]);
        for (int j = 0; j < responses.columns; ++j) sum -= widen(responses(i, j)) * y[j];
        z[i] = static_cast<S>(sum);
    }
};

}  // namespace krylith::saddle
