#pragma once

// The product of two CSR matrices on one device, in two calls: count, then fill. Entries of the left
// matrix that are zero are passed over. No row of the right one may repeat a column.

#include "device/buffer.hpp"
#include "device/csr_view.hpp"

namespace krylith {

template <class T>
struct CsrFactors {
    CsrView<T> left;
    CsrView<T> right;
    Index rows;
    Index columns;  ///< of the right matrix
    Index right_entries;
    double right_row_length;  ///< on average
    Index enough;             ///< once it has counted more entries, it may give the other rows a length of 0
};

/// The rows that a GPU has made while it counted, unsorted and `width` apart.
template <class T>
struct Drafts {
    int width = 0;
    bool complete = false;
    Buffer<LocalIndex> columns;
    Buffer<T> values;
    Buffer<bool> made;
};

namespace cpu {
template <class T>
void csr_product(Device& device, const CsrFactors<T>& factors, Index* counts, CsrView<T> product);
}
namespace cuda {
template <class T>
void csr_product(Device& device, const CsrFactors<T>& factors, Drafts<T>& drafts, Index* counts, CsrView<T> product);
}

/// While `product` has no offsets, writes the length of each of its rows to `counts`. Otherwise fills its
/// rows, sorted by column unless they are very long. Each sum is taken in a fixed order. Waits.
template <class T>
void csr_product(Device& device, const CsrFactors<T>& factors, Drafts<T>& drafts, Index* counts, CsrView<T> product) {
    if constexpr (with_cuda) {
        if (device.queue() != nullptr) return cuda::csr_product(device, factors, drafts, counts, product);
    }
    cpu::csr_product(device, factors, counts, product);
}

}  // namespace krylith
