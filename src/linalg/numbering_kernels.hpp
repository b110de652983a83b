#pragma once

#include "device/kernel.hpp"

namespace krylith {

/// Over rows: lists the members of a set, and numbers them from `first`. Any other row gets -1.
template <class Number>
struct NumberMembers {
    const Index* before;  ///< how many members precede each row
    Index first;
    LocalIndex* members;
    Number* numbers;
    KRYLITH_HD void operator()(Index i) const {
        const bool member = before[i + 1] > before[i];
        numbers[i] = member ? static_cast<Number>(first + before[i]) : -1;
        if (member) members[before[i]] = static_cast<LocalIndex>(i);
    }
};

}  // namespace krylith
